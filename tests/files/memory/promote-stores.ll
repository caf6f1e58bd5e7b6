; The sum stays in a register until the loop ends.
target triple = "nvptx64-nvidia-cuda"

define void @f(ptr noalias %sum, ptr noalias %a, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr float, ptr %a, i32 %i
  %x = load float, ptr %at
  %old = load float, ptr %sum
  %new = fadd float %old, %x
  store float %new, ptr %sum
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

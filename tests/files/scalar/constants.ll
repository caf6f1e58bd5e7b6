; %dead is a cycle that nothing needs, for dce. %one is always 1, for sccp.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(ptr %p) {
entry:
  br label %loop
loop:
  %dead = phi i32 [ 0, %entry ], [ %deader, %loop ]
  %one = phi i32 [ 1, %entry ], [ %still, %loop ]
  %deader = add i32 %dead, 1
  %still = mul i32 %one, %one
  %more = load volatile i1, ptr %p
  br i1 %more, label %loop, label %done
done:
  ret i32 %still
}

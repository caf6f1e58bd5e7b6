; The product leaves the loop. The load stays: past the barrier, another thread may have written it.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)

define void @f(ptr noalias %out, ptr noalias %flag, i32 %a, i32 %b, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %product = mul i32 %a, %b
  %seen = load i32, ptr %flag
  %sum = add i32 %product, %seen
  %at = getelementptr i32, ptr %out, i32 %i
  store i32 %sum, ptr %at
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

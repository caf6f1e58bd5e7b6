; @reads is not convergent and only reads. @waits stays convergent.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.nvvm.bar.warp.sync(i32)

define i32 @reads(ptr %p) convergent {
  %x = load i32, ptr %p
  ret i32 %x
}

define void @waits() convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  ret void
}

define ptx_kernel void @k(ptr %p) {
  %x = call i32 @reads(ptr %p)
  call void @waits()
  store i32 %x, ptr %p
  ret void
}

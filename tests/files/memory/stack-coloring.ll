; Two arrays live in turn, and a third outlives both.
target triple = "nvptx64-nvidia-cuda"

declare void @use(ptr)

define void @f() {
  %long = alloca [2 x i32]
  %first = alloca [8 x i32]
  %second = alloca [4 x i32]
  call void @llvm.lifetime.start.p0(ptr %long)
  call void @use(ptr %long)
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @use(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %long)
  ret void
}

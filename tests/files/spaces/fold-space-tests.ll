target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [64 x float] undef

define ptx_kernel void @k(ptr %out, i1 %which) {
  %shared = getelementptr float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 3
  %either = select i1 %which, ptr %shared, ptr %out
  %loaded = load ptr, ptr %out
  %yes = call i1 @llvm.nvvm.isspacep.global(ptr %out)
  %no = call i1 @llvm.nvvm.isspacep.global(ptr %shared)
  %depends = call i1 @llvm.nvvm.isspacep.shared(ptr %either)
  %unknown = call i1 @llvm.nvvm.isspacep.global(ptr %loaded)
  call void @use(i1 %yes, i1 %no, i1 %depends, i1 %unknown)
  ret void
}

declare void @use(i1, i1, i1, i1)

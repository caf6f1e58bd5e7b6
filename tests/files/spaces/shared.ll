; A flat pointer into shared memory, which a kernel uses and passes on.
target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [32 x float] undef

define internal void @clear(ptr %p) noinline {
  store float 0.0, ptr %p
  ret void
}

define ptx_kernel void @k(i32 %i) {
  %flat = addrspacecast ptr addrspace(3) @tile to ptr
  %at = getelementptr float, ptr %flat, i32 %i
  store float 1.0, ptr %at
  call void @clear(ptr %at)
  ret void
}

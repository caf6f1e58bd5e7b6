; The loads are aligned for a pair, and the stores are not.
target triple = "nvptx64-nvidia-cuda"

define void @f(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %from) {
  %from1 = getelementptr i8, ptr addrspace(1) %from, i64 4
  %to1 = getelementptr i8, ptr addrspace(1) %to, i64 4
  %x = load float, ptr addrspace(1) %from, align 8
  %y = load float, ptr addrspace(1) %from1, align 4
  store float %y, ptr addrspace(1) %to, align 4
  store float %x, ptr addrspace(1) %to1, align 4
  ret void
}

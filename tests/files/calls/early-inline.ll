target triple = "nvptx64-nvidia-cuda"

define internal ptr @at(ptr %base, i64 %index) {
  %base.addr = alloca ptr
  store ptr %base, ptr %base.addr
  %p = load ptr, ptr %base.addr
  %q = getelementptr inbounds float, ptr %p, i64 %index
  ret ptr %q
}

define internal ptr @second(ptr %base) {
  %q = call ptr @at(ptr %base, i64 1)
  ret ptr %q
}

define internal void @unreached() {
  ret void
}

define ptx_kernel void @k(ptr %out) {
  %q = call ptr @second(ptr %out)
  store float 1.0, ptr %q
  ret void
}

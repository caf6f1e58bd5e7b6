; The first store to %p goes. The first to %q stays, as the load may read it.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(ptr %p, ptr %q, ptr %r) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  store i32 3, ptr %q
  %x = load i32, ptr %r
  store i32 4, ptr %q
  ret i32 %x
}

; Division by constants.
target triple = "nvptx64-nvidia-cuda"

define i32 @unsigned(i32 %x) {
  %q = udiv i32 %x, 7
  ret i32 %q
}

define i32 @signed(i32 %x) {
  %r = srem i32 %x, 10
  ret i32 %r
}

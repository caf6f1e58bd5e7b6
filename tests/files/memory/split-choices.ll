; A store through a choice of two allocas.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(i1 %first, i32 %x) {
  %a = alloca i32
  %b = alloca i32
  store i32 0, ptr %a
  store i32 0, ptr %b
  %chosen = select i1 %first, ptr %a, ptr %b
  store i32 %x, ptr %chosen
  %r = load i32, ptr %a
  ret i32 %r
}

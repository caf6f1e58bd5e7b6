; always-inline takes only @square. inline takes @sum too, and leaves the recursive @depth.
target triple = "nvptx64-nvidia-cuda"

define internal float @square(float %x) alwaysinline {
  %y = fmul float %x, %x
  ret float %y
}

define internal float @sum(float %a, float %b) {
  %s = fadd float %a, %b
  ret float %s
}

define internal i32 @depth(ptr %node) {
entry:
  %end = icmp eq ptr %node, null
  br i1 %end, label %leaf, label %deeper
leaf:
  ret i32 0
deeper:
  %next = load ptr, ptr %node
  %below = call i32 @depth(ptr %next)
  %here = add i32 %below, 1
  ret i32 %here
}

define ptx_kernel void @k(ptr %out, ptr %counts, float %x, float %y) {
  %xx = call float @square(float %x)
  %s = call float @sum(float %xx, float %y)
  store float %s, ptr %out
  %n = call i32 @depth(ptr %counts)
  store i32 %n, ptr %counts
  ret void
}

"""Small kernels for the tests of launches."""

SCALE = """
define ptx_kernel void @scale(ptr %from, ptr %to, float %by, i16 %count) "nvvm.maxntid"="64" {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %n = zext i16 %count to i32
  %inside = icmp ult i32 %t, %n
  br i1 %inside, label %work, label %done
work:
  %a = getelementptr float, ptr %from, i32 %t
  %b = getelementptr float, ptr %to, i32 %t
  %x = load float, ptr %a
  %y = fmul float %x, %by
  store float %y, ptr %b
  br label %done
done:
  ret void
}
"""
ALIASED = "@scale = alias void (ptr, ptr, float, i16), ptr @demo.scale" + SCALE.replace(
    "define ptx_kernel void @scale", "define private ptx_kernel void @demo.scale"
)
RECURSIVE = """
define internal i32 @sum(i32 %n) noinline {
  %frame = alloca [16 x i32]
  %i = and i32 %n, 15
  %at = getelementptr i32, ptr %frame, i32 %i
  store volatile i32 %n, ptr %at
  %last = icmp eq i32 %n, 0
  br i1 %last, label %end, label %more
end:
  ret i32 0
more:
  %m = sub i32 %n, 1
  %rest = call i32 @sum(i32 %m)
  %own = load volatile i32, ptr %at
  %total = add i32 %rest, %own
  ret i32 %total
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %total = call i32 @sum(i32 %n)
  store i32 %total, ptr %out
  ret void
}
"""


def ptx_kernel(parameters, body, directives=""):
    """The kernel `k`, with some registers."""
    return f""".version 8.0
.target sm_80
.address_size 64
.visible .entry k({parameters}) {directives}
{{
  .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>; .reg .b64 %d<8>;
  {body}
  ret;
}}
"""

; mem2reg takes only %whole. sroa splits %pair too.
target triple = "nvptx64-nvidia-cuda"

define float @f(float %x, float %y, i1 %swap) {
entry:
  %whole = alloca float
  %pair = alloca { float, float }
  %second = getelementptr { float, float }, ptr %pair, i32 0, i32 1
  store float %x, ptr %whole
  store float %x, ptr %pair
  store float %y, ptr %second
  br i1 %swap, label %change, label %done
change:
  store float %y, ptr %whole
  br label %done
done:
  %a = load float, ptr %whole
  %b = load float, ptr %second
  %r = fadd float %a, %b
  ret float %r
}

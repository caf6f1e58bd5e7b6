; A loop with two ways in and two latches.
target triple = "nvptx64-nvidia-cuda"

define void @spin(ptr %p, i1 %first) {
entry:
  br i1 %first, label %loop, label %other
other:
  store i32 0, ptr %p
  br label %loop
loop:
  %again = load volatile i1, ptr %p
  br i1 %again, label %loop, label %second
second:
  %still = load volatile i1, ptr %p
  br i1 %still, label %loop, label %done
done:
  ret void
}

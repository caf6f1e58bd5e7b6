; A structure holds an array and its own index. The masked store cannot reach the index, so that is not loaded again.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(i32 %first, i32 %x) {
  %ring = alloca { [4 x i32], i32 }
  %field = getelementptr i8, ptr %ring, i64 16
  store i32 %first, ptr %field
  %at = load i32, ptr %field
  %index = and i32 %at, 3
  %item = getelementptr i32, ptr %ring, i32 %index
  store i32 %x, ptr %item
  %again = load i32, ptr %field
  ret i32 %again
}

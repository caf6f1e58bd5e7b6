; @unused and the table that only it reads go.
target triple = "nvptx64-nvidia-cuda"

@table = internal constant [2 x i32] [i32 1, i32 2]
@counter = internal global i32 0

define internal i32 @unused() {
  %x = load i32, ptr @table
  ret i32 %x
}

define ptx_kernel void @k() {
  store i32 1, ptr @counter
  ret void
}

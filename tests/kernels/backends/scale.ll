; y[i] = factor * x[i], for one block.
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define void @scale(i32 %n, float %factor, float* %x, float* %y) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %work, label %done
work:
  %from = getelementptr float, float* %x, i32 %i
  %to = getelementptr float, float* %y, i32 %i
  %value = load float, float* %from
  %scaled = fmul float %value, %factor
  store float %scaled, float* %to
  br label %done
done:
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (i32, float, float*, float*)* @scale, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}

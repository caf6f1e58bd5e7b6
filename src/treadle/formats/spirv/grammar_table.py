"""SPIR-V 1.6's instructions and enumerants, as `grammar.py` reads them. Made by tools/spirv_grammar.py.

The facts are those of the machine-readable grammar in SPIRV-Headers: Copyright (c) 2014-2020 The Khronos Group Inc.,
under the MIT licence.
"""

from typing import Final

MASKS: Final = """
ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics MemoryAccess
KernelProfilingInfo RayFlags FragmentShadingRate DebugInfoFlags
""".split()

TABLES: Final = {
    "Op": """
0 Nop; 1 Undef T R; 2 SourceContinued S; 3 Source SourceLanguage N I? S?; 4 SourceExtension S; 5 Name I S; 6 MemberName
I N S; 7 String R S; 8 Line I N N; 10 Extension S; 11 ExtInstImport R S; 12 ExtInst T R I X I*; 14 MemoryModel
AddressingModel MemoryModel; 15 EntryPoint ExecutionModel I S I*; 16 ExecutionMode I ExecutionMode; 17 Capability
Capability; 19 TypeVoid R; 20 TypeBool R; 21 TypeInt R N N; 22 TypeFloat R N; 23 TypeVector R I N; 24 TypeMatrix R I N
+Matrix; 25 TypeImage R I Dim N N N N ImageFormat AccessQualifier?; 26 TypeSampler R; 27 TypeSampledImage R I; 28
TypeArray R I I; 29 TypeRuntimeArray R I +Shader; 30 TypeStruct R I*; 31 TypeOpaque R S +Kernel; 32 TypePointer R
StorageClass I; 33 TypeFunction R I I*; 34 TypeEvent R +Kernel; 35 TypeDeviceEvent R +DeviceEnqueue; 36 TypeReserveId R
+Pipes; 37 TypeQueue R +DeviceEnqueue; 38 TypePipe R AccessQualifier +Pipes; 39 TypeForwardPointer I StorageClass
+Addresses +PhysicalStorageBufferAddresses; 41 ConstantTrue T R; 42 ConstantFalse T R; 43 Constant T R C; 44
ConstantComposite T R I*; 45 ConstantSampler T R SamplerAddressingMode N SamplerFilterMode +LiteralSampler; 46
ConstantNull T R; 48 SpecConstantTrue T R; 49 SpecConstantFalse T R; 50 SpecConstant T R C; 51 SpecConstantComposite T R
I*; 52 SpecConstantOp T R O; 54 Function T R FunctionControl I; 55 FunctionParameter T R; 56 FunctionEnd; 57
FunctionCall T R I I*; 59 Variable T R StorageClass I?; 60 ImageTexelPointer T R I I I; 61 Load T R I MemoryAccess?; 62
Store I I MemoryAccess?; 63 CopyMemory I I MemoryAccess? MemoryAccess?; 64 CopyMemorySized I I I MemoryAccess?
MemoryAccess? +Addresses; 65 AccessChain T R I I*; 66 InBoundsAccessChain T R I I*; 67 PtrAccessChain T R I I I*
+Addresses +VariablePointers +VariablePointersStorageBuffer +PhysicalStorageBufferAddresses; 68 ArrayLength T R I N
+Shader; 69 GenericPtrMemSemantics T R I +Kernel; 70 InBoundsPtrAccessChain T R I I I* +Addresses; 71 Decorate I
Decoration; 72 MemberDecorate I N Decoration; 73 DecorationGroup R; 74 GroupDecorate I I*; 75 GroupMemberDecorate I
I,N*; 77 VectorExtractDynamic T R I I; 78 VectorInsertDynamic T R I I I; 79 VectorShuffle T R I I N*; 80
CompositeConstruct T R I*; 81 CompositeExtract T R I N*; 82 CompositeInsert T R I I N*; 83 CopyObject T R I; 84
Transpose T R I +Matrix; 86 SampledImage T R I I; 87 ImageSampleImplicitLod T R I I ImageOperands? +Shader; 88
ImageSampleExplicitLod T R I I ImageOperands; 89 ImageSampleDrefImplicitLod T R I I I ImageOperands? +Shader; 90
ImageSampleDrefExplicitLod T R I I I ImageOperands +Shader; 91 ImageSampleProjImplicitLod T R I I ImageOperands?
+Shader; 92 ImageSampleProjExplicitLod T R I I ImageOperands +Shader; 93 ImageSampleProjDrefImplicitLod T R I I I
ImageOperands? +Shader; 94 ImageSampleProjDrefExplicitLod T R I I I ImageOperands +Shader; 95 ImageFetch T R I I
ImageOperands?; 96 ImageGather T R I I I ImageOperands? +Shader; 97 ImageDrefGather T R I I I ImageOperands? +Shader; 98
ImageRead T R I I ImageOperands?; 99 ImageWrite I I I ImageOperands?; 100 Image T R I; 101 ImageQueryFormat T R I
+Kernel; 102 ImageQueryOrder T R I +Kernel; 103 ImageQuerySizeLod T R I I +Kernel +ImageQuery; 104 ImageQuerySize T R I
+Kernel +ImageQuery; 105 ImageQueryLod T R I I +ImageQuery; 106 ImageQueryLevels T R I +Kernel +ImageQuery; 107
ImageQuerySamples T R I +Kernel +ImageQuery; 109 ConvertFToU T R I; 110 ConvertFToS T R I; 111 ConvertSToF T R I; 112
ConvertUToF T R I; 113 UConvert T R I; 114 SConvert T R I; 115 FConvert T R I; 116 QuantizeToF16 T R I; 117
ConvertPtrToU T R I +Addresses +PhysicalStorageBufferAddresses; 118 SatConvertSToU T R I +Kernel; 119 SatConvertUToS T R
I +Kernel; 120 ConvertUToPtr T R I +Addresses +PhysicalStorageBufferAddresses; 121 PtrCastToGeneric T R I +Kernel; 122
GenericCastToPtr T R I +Kernel; 123 GenericCastToPtrExplicit T R I StorageClass +Kernel; 124 Bitcast T R I; 126 SNegate
T R I; 127 FNegate T R I; 128 IAdd T R I I; 129 FAdd T R I I; 130 ISub T R I I; 131 FSub T R I I; 132 IMul T R I I; 133
FMul T R I I; 134 UDiv T R I I; 135 SDiv T R I I; 136 FDiv T R I I; 137 UMod T R I I; 138 SRem T R I I; 139 SMod T R I
I; 140 FRem T R I I; 141 FMod T R I I; 142 VectorTimesScalar T R I I; 143 MatrixTimesScalar T R I I +Matrix; 144
VectorTimesMatrix T R I I +Matrix; 145 MatrixTimesVector T R I I +Matrix; 146 MatrixTimesMatrix T R I I +Matrix; 147
OuterProduct T R I I +Matrix; 148 Dot T R I I; 149 IAddCarry T R I I; 150 ISubBorrow T R I I; 151 UMulExtended T R I I;
152 SMulExtended T R I I; 154 Any T R I; 155 All T R I; 156 IsNan T R I; 157 IsInf T R I; 158 IsFinite T R I +Kernel;
159 IsNormal T R I +Kernel; 160 SignBitSet T R I +Kernel; 161 LessOrGreater T R I I +Kernel; 162 Ordered T R I I
+Kernel; 163 Unordered T R I I +Kernel; 164 LogicalEqual T R I I; 165 LogicalNotEqual T R I I; 166 LogicalOr T R I I;
167 LogicalAnd T R I I; 168 LogicalNot T R I; 169 Select T R I I I; 170 IEqual T R I I; 171 INotEqual T R I I; 172
UGreaterThan T R I I; 173 SGreaterThan T R I I; 174 UGreaterThanEqual T R I I; 175 SGreaterThanEqual T R I I; 176
ULessThan T R I I; 177 SLessThan T R I I; 178 ULessThanEqual T R I I; 179 SLessThanEqual T R I I; 180 FOrdEqual T R I I;
181 FUnordEqual T R I I; 182 FOrdNotEqual T R I I; 183 FUnordNotEqual T R I I; 184 FOrdLessThan T R I I; 185
FUnordLessThan T R I I; 186 FOrdGreaterThan T R I I; 187 FUnordGreaterThan T R I I; 188 FOrdLessThanEqual T R I I; 189
FUnordLessThanEqual T R I I; 190 FOrdGreaterThanEqual T R I I; 191 FUnordGreaterThanEqual T R I I; 194 ShiftRightLogical
T R I I; 195 ShiftRightArithmetic T R I I; 196 ShiftLeftLogical T R I I; 197 BitwiseOr T R I I; 198 BitwiseXor T R I I;
199 BitwiseAnd T R I I; 200 Not T R I; 201 BitFieldInsert T R I I I I +Shader +BitInstructions; 202 BitFieldSExtract T R
I I I +Shader +BitInstructions; 203 BitFieldUExtract T R I I I +Shader +BitInstructions; 204 BitReverse T R I +Shader
+BitInstructions; 205 BitCount T R I; 207 DPdx T R I +Shader; 208 DPdy T R I +Shader; 209 Fwidth T R I +Shader; 210
DPdxFine T R I +DerivativeControl; 211 DPdyFine T R I +DerivativeControl; 212 FwidthFine T R I +DerivativeControl; 213
DPdxCoarse T R I +DerivativeControl; 214 DPdyCoarse T R I +DerivativeControl; 215 FwidthCoarse T R I +DerivativeControl;
218 EmitVertex +Geometry; 219 EndPrimitive +Geometry; 220 EmitStreamVertex I +GeometryStreams; 221 EndStreamPrimitive I
+GeometryStreams; 224 ControlBarrier I I I; 225 MemoryBarrier I I; 227 AtomicLoad T R I I I; 228 AtomicStore I I I I;
229 AtomicExchange T R I I I I; 230 AtomicCompareExchange T R I I I I I I; 231 AtomicCompareExchangeWeak T R I I I I I I
+Kernel; 232 AtomicIIncrement T R I I I; 233 AtomicIDecrement T R I I I; 234 AtomicIAdd T R I I I I; 235 AtomicISub T R
I I I I; 236 AtomicSMin T R I I I I; 237 AtomicUMin T R I I I I; 238 AtomicSMax T R I I I I; 239 AtomicUMax T R I I I I;
240 AtomicAnd T R I I I I; 241 AtomicOr T R I I I I; 242 AtomicXor T R I I I I; 245 Phi T R I,I*; 246 LoopMerge I I
LoopControl; 247 SelectionMerge I SelectionControl; 248 Label R; 249 Branch I; 250 BranchConditional I I I N*; 251
Switch I I W,I*; 252 Kill +Shader; 253 Return; 254 ReturnValue I; 255 Unreachable; 256 LifetimeStart I N +Kernel; 257
LifetimeStop I N +Kernel; 259 GroupAsyncCopy T R I I I I I I +Kernel; 260 GroupWaitEvents I I I +Kernel; 261 GroupAll T
R I I +Groups; 262 GroupAny T R I I +Groups; 263 GroupBroadcast T R I I I +Groups; 264 GroupIAdd T R I GroupOperation I
+Groups; 265 GroupFAdd T R I GroupOperation I +Groups; 266 GroupFMin T R I GroupOperation I +Groups; 267 GroupUMin T R I
GroupOperation I +Groups; 268 GroupSMin T R I GroupOperation I +Groups; 269 GroupFMax T R I GroupOperation I +Groups;
270 GroupUMax T R I GroupOperation I +Groups; 271 GroupSMax T R I GroupOperation I +Groups; 274 ReadPipe T R I I I I
+Pipes; 275 WritePipe T R I I I I +Pipes; 276 ReservedReadPipe T R I I I I I I +Pipes; 277 ReservedWritePipe T R I I I I
I I +Pipes; 278 ReserveReadPipePackets T R I I I I +Pipes; 279 ReserveWritePipePackets T R I I I I +Pipes; 280
CommitReadPipe I I I I +Pipes; 281 CommitWritePipe I I I I +Pipes; 282 IsValidReserveId T R I +Pipes; 283
GetNumPipePackets T R I I I +Pipes; 284 GetMaxPipePackets T R I I I +Pipes; 285 GroupReserveReadPipePackets T R I I I I
I +Pipes; 286 GroupReserveWritePipePackets T R I I I I I +Pipes; 287 GroupCommitReadPipe I I I I I +Pipes; 288
GroupCommitWritePipe I I I I I +Pipes; 291 EnqueueMarker T R I I I I +DeviceEnqueue; 292 EnqueueKernel T R I I I I I I I
I I I I* +DeviceEnqueue; 293 GetKernelNDrangeSubGroupCount T R I I I I I +DeviceEnqueue; 294
GetKernelNDrangeMaxSubGroupSize T R I I I I I +DeviceEnqueue; 295 GetKernelWorkGroupSize T R I I I I +DeviceEnqueue; 296
GetKernelPreferredWorkGroupSizeMultiple T R I I I I +DeviceEnqueue; 297 RetainEvent I +DeviceEnqueue; 298 ReleaseEvent I
+DeviceEnqueue; 299 CreateUserEvent T R +DeviceEnqueue; 300 IsValidEvent T R I +DeviceEnqueue; 301 SetUserEventStatus I
I +DeviceEnqueue; 302 CaptureEventProfilingInfo I I I +DeviceEnqueue; 303 GetDefaultQueue T R +DeviceEnqueue; 304
BuildNDRange T R I I I +DeviceEnqueue; 305 ImageSparseSampleImplicitLod T R I I ImageOperands? +SparseResidency; 306
ImageSparseSampleExplicitLod T R I I ImageOperands +SparseResidency; 307 ImageSparseSampleDrefImplicitLod T R I I I
ImageOperands? +SparseResidency; 308 ImageSparseSampleDrefExplicitLod T R I I I ImageOperands +SparseResidency; 309
ImageSparseSampleProjImplicitLod T R I I ImageOperands? +SparseResidency =9; 310 ImageSparseSampleProjExplicitLod T R I
I ImageOperands +SparseResidency =9; 311 ImageSparseSampleProjDrefImplicitLod T R I I I ImageOperands? +SparseResidency
=9; 312 ImageSparseSampleProjDrefExplicitLod T R I I I ImageOperands +SparseResidency =9; 313 ImageSparseFetch T R I I
ImageOperands? +SparseResidency; 314 ImageSparseGather T R I I I ImageOperands? +SparseResidency; 315
ImageSparseDrefGather T R I I I ImageOperands? +SparseResidency; 316 ImageSparseTexelsResident T R I +SparseResidency;
317 NoLine; 318 AtomicFlagTestAndSet T R I I I +Kernel; 319 AtomicFlagClear I I I +Kernel; 320 ImageSparseRead T R I I
ImageOperands? +SparseResidency; 321 SizeOf T R I +Addresses =1; 322 TypePipeStorage R +PipeStorage =1; 323
ConstantPipeStorage T R N N N +PipeStorage =1; 324 CreatePipeFromPipeStorage T R I +PipeStorage =1; 325
GetKernelLocalSizeForSubgroupCount T R I I I I I +SubgroupDispatch =1; 326 GetKernelMaxNumSubgroups T R I I I I
+SubgroupDispatch =1; 327 TypeNamedBarrier R +NamedBarrier =1; 328 NamedBarrierInitialize T R I +NamedBarrier =1; 329
MemoryNamedBarrier I I I +NamedBarrier =1; 330 ModuleProcessed S =1; 331 ExecutionModeId I ExecutionMode =2; 332
DecorateId I Decoration @GOOGLE_hlsl_functionality1 =2; 333 GroupNonUniformElect T R I +GroupNonUniform =3; 334
GroupNonUniformAll T R I I +GroupNonUniformVote =3; 335 GroupNonUniformAny T R I I +GroupNonUniformVote =3; 336
GroupNonUniformAllEqual T R I I +GroupNonUniformVote =3; 337 GroupNonUniformBroadcast T R I I I +GroupNonUniformBallot
=3; 338 GroupNonUniformBroadcastFirst T R I I +GroupNonUniformBallot =3; 339 GroupNonUniformBallot T R I I
+GroupNonUniformBallot =3; 340 GroupNonUniformInverseBallot T R I I +GroupNonUniformBallot =3; 341
GroupNonUniformBallotBitExtract T R I I I +GroupNonUniformBallot =3; 342 GroupNonUniformBallotBitCount T R I
GroupOperation I +GroupNonUniformBallot =3; 343 GroupNonUniformBallotFindLSB T R I I +GroupNonUniformBallot =3; 344
GroupNonUniformBallotFindMSB T R I I +GroupNonUniformBallot =3; 345 GroupNonUniformShuffle T R I I I
+GroupNonUniformShuffle =3; 346 GroupNonUniformShuffleXor T R I I I +GroupNonUniformShuffle =3; 347
GroupNonUniformShuffleUp T R I I I +GroupNonUniformShuffleRelative =3; 348 GroupNonUniformShuffleDown T R I I I
+GroupNonUniformShuffleRelative =3; 349 GroupNonUniformIAdd T R I GroupOperation I I? +GroupNonUniformArithmetic
+GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 350 GroupNonUniformFAdd T R I GroupOperation I I?
+GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 351 GroupNonUniformIMul T R I
GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 352
GroupNonUniformFMul T R I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered
+GroupNonUniformPartitionedNV =3; 353 GroupNonUniformSMin T R I GroupOperation I I? +GroupNonUniformArithmetic
+GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 354 GroupNonUniformUMin T R I GroupOperation I I?
+GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 355 GroupNonUniformFMin T R I
GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 356
GroupNonUniformSMax T R I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered
+GroupNonUniformPartitionedNV =3; 357 GroupNonUniformUMax T R I GroupOperation I I? +GroupNonUniformArithmetic
+GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 358 GroupNonUniformFMax T R I GroupOperation I I?
+GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 359 GroupNonUniformBitwiseAnd T R
I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 360
GroupNonUniformBitwiseOr T R I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered
+GroupNonUniformPartitionedNV =3; 361 GroupNonUniformBitwiseXor T R I GroupOperation I I? +GroupNonUniformArithmetic
+GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 362 GroupNonUniformLogicalAnd T R I GroupOperation I I?
+GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 363 GroupNonUniformLogicalOr T R
I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered +GroupNonUniformPartitionedNV =3; 364
GroupNonUniformLogicalXor T R I GroupOperation I I? +GroupNonUniformArithmetic +GroupNonUniformClustered
+GroupNonUniformPartitionedNV =3; 365 GroupNonUniformQuadBroadcast T R I I I +GroupNonUniformQuad =3; 366
GroupNonUniformQuadSwap T R I I I +GroupNonUniformQuad =3; 400 CopyLogical T R I =4; 401 PtrEqual T R I I =4; 402
PtrNotEqual T R I I =4; 403 PtrDiff T R I I +Addresses +VariablePointers +VariablePointersStorageBuffer =4; 4416
TerminateInvocation +Shader @KHR_terminate_invocation =6; 4421 SubgroupBallotKHR T R I +SubgroupBallotKHR
@KHR_shader_ballot =9; 4422 SubgroupFirstInvocationKHR T R I +SubgroupBallotKHR @KHR_shader_ballot =9; 4428
SubgroupAllKHR T R I +SubgroupVoteKHR @KHR_subgroup_vote =9; 4429 SubgroupAnyKHR T R I +SubgroupVoteKHR
@KHR_subgroup_vote =9; 4430 SubgroupAllEqualKHR T R I +SubgroupVoteKHR @KHR_subgroup_vote =9; 4431
GroupNonUniformRotateKHR T R I I I I? +GroupNonUniformRotateKHR =9; 4432 SubgroupReadInvocationKHR T R I I
+SubgroupBallotKHR @KHR_shader_ballot =9; 4445 TraceRayKHR I I I I I I I I I I I +RayTracingKHR @KHR_ray_tracing =9;
4446 ExecuteCallableKHR I I +RayTracingKHR @KHR_ray_tracing =9; 4447 ConvertUToAccelerationStructureKHR T R I
+RayTracingKHR +RayQueryKHR @KHR_ray_tracing @KHR_ray_query =9; 4448 IgnoreIntersectionKHR +RayTracingKHR
@KHR_ray_tracing =9; 4449 TerminateRayKHR +RayTracingKHR @KHR_ray_tracing =9; 4450 SDot T R I I PackedVectorFormat?
+DotProduct =6; 4450 SDotKHR T R I I PackedVectorFormat? +DotProductKHR @KHR_integer_dot_product =6; 4451 UDot T R I I
PackedVectorFormat? +DotProduct =6; 4451 UDotKHR T R I I PackedVectorFormat? +DotProductKHR @KHR_integer_dot_product =6;
4452 SUDot T R I I PackedVectorFormat? +DotProduct =6; 4452 SUDotKHR T R I I PackedVectorFormat? +DotProductKHR
@KHR_integer_dot_product =6; 4453 SDotAccSat T R I I I PackedVectorFormat? +DotProduct =6; 4453 SDotAccSatKHR T R I I I
PackedVectorFormat? +DotProductKHR @KHR_integer_dot_product =6; 4454 UDotAccSat T R I I I PackedVectorFormat?
+DotProduct =6; 4454 UDotAccSatKHR T R I I I PackedVectorFormat? +DotProductKHR @KHR_integer_dot_product =6; 4455
SUDotAccSat T R I I I PackedVectorFormat? +DotProduct =6; 4455 SUDotAccSatKHR T R I I I PackedVectorFormat?
+DotProductKHR @KHR_integer_dot_product =6; 4472 TypeRayQueryKHR R +RayQueryKHR @KHR_ray_query =9; 4473
RayQueryInitializeKHR I I I I I I I I +RayQueryKHR @KHR_ray_query =9; 4474 RayQueryTerminateKHR I +RayQueryKHR
@KHR_ray_query =9; 4475 RayQueryGenerateIntersectionKHR I I +RayQueryKHR @KHR_ray_query =9; 4476
RayQueryConfirmIntersectionKHR I +RayQueryKHR @KHR_ray_query =9; 4477 RayQueryProceedKHR T R I +RayQueryKHR
@KHR_ray_query =9; 4479 RayQueryGetIntersectionTypeKHR T R I I +RayQueryKHR @KHR_ray_query =9; 5056 ReadClockKHR T R I
+ShaderClockKHR @KHR_shader_clock =9; 5294 EmitMeshTasksEXT I I I I? +MeshShadingEXT =9; 5295 SetMeshOutputsEXT I I
+MeshShadingEXT =9; 5334 ReportIntersectionKHR T R I I +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9;
5341 TypeAccelerationStructureKHR R +RayTracingNV +RayTracingKHR +RayQueryKHR @NV_ray_tracing @KHR_ray_tracing
@KHR_ray_query =9; 5364 BeginInvocationInterlockEXT +FragmentShaderSampleInterlockEXT +FragmentShaderPixelInterlockEXT
+FragmentShaderShadingRateInterlockEXT @EXT_fragment_shader_interlock =9; 5365 EndInvocationInterlockEXT
+FragmentShaderSampleInterlockEXT +FragmentShaderPixelInterlockEXT +FragmentShaderShadingRateInterlockEXT
@EXT_fragment_shader_interlock =9; 5380 DemoteToHelperInvocation +DemoteToHelperInvocation =6; 5380
DemoteToHelperInvocationEXT +DemoteToHelperInvocationEXT =6; 5381 IsHelperInvocationEXT T R +DemoteToHelperInvocationEXT
@EXT_demote_to_helper_invocation =9; 5614 AtomicFMinEXT T R I I I I +AtomicFloat16MinMaxEXT +AtomicFloat32MinMaxEXT
+AtomicFloat64MinMaxEXT =9; 5615 AtomicFMaxEXT T R I I I I +AtomicFloat16MinMaxEXT +AtomicFloat32MinMaxEXT
+AtomicFloat64MinMaxEXT =9; 5630 AssumeTrueKHR I +ExpectAssumeKHR @KHR_expect_assume =9; 5631 ExpectKHR T R I I
+ExpectAssumeKHR @KHR_expect_assume =9; 5632 DecorateString I Decoration @GOOGLE_decorate_string
@GOOGLE_hlsl_functionality1 =4; 5632 DecorateStringGOOGLE I Decoration @GOOGLE_decorate_string
@GOOGLE_hlsl_functionality1 =4; 5633 MemberDecorateString I N Decoration @GOOGLE_decorate_string
@GOOGLE_hlsl_functionality1 =4; 5633 MemberDecorateStringGOOGLE I N Decoration @GOOGLE_decorate_string
@GOOGLE_hlsl_functionality1 =4; 6016 RayQueryGetRayTMinKHR T R I +RayQueryKHR @KHR_ray_query =9; 6017
RayQueryGetRayFlagsKHR T R I +RayQueryKHR @KHR_ray_query =9; 6018 RayQueryGetIntersectionTKHR T R I I +RayQueryKHR
@KHR_ray_query =9; 6019 RayQueryGetIntersectionInstanceCustomIndexKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6020
RayQueryGetIntersectionInstanceIdKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6021
RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6022
RayQueryGetIntersectionGeometryIndexKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6023
RayQueryGetIntersectionPrimitiveIndexKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6024
RayQueryGetIntersectionBarycentricsKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6025 RayQueryGetIntersectionFrontFaceKHR
T R I I +RayQueryKHR @KHR_ray_query =9; 6026 RayQueryGetIntersectionCandidateAABBOpaqueKHR T R I +RayQueryKHR
@KHR_ray_query =9; 6027 RayQueryGetIntersectionObjectRayDirectionKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6028
RayQueryGetIntersectionObjectRayOriginKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6029 RayQueryGetWorldRayDirectionKHR T
R I +RayQueryKHR @KHR_ray_query =9; 6030 RayQueryGetWorldRayOriginKHR T R I +RayQueryKHR @KHR_ray_query =9; 6031
RayQueryGetIntersectionObjectToWorldKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6032
RayQueryGetIntersectionWorldToObjectKHR T R I I +RayQueryKHR @KHR_ray_query =9; 6035 AtomicFAddEXT T R I I I I
+AtomicFloat16AddEXT +AtomicFloat32AddEXT +AtomicFloat64AddEXT @EXT_shader_atomic_float_add =9; 6401 GroupIMulKHR T R I
GroupOperation I +GroupUniformArithmeticKHR =9; 6402 GroupFMulKHR T R I GroupOperation I +GroupUniformArithmeticKHR =9;
6403 GroupBitwiseAndKHR T R I GroupOperation I +GroupUniformArithmeticKHR =9; 6404 GroupBitwiseOrKHR T R I
GroupOperation I +GroupUniformArithmeticKHR =9; 6405 GroupBitwiseXorKHR T R I GroupOperation I
+GroupUniformArithmeticKHR =9; 6406 GroupLogicalAndKHR T R I GroupOperation I +GroupUniformArithmeticKHR =9; 6407
GroupLogicalOrKHR T R I GroupOperation I +GroupUniformArithmeticKHR =9; 6408 GroupLogicalXorKHR T R I GroupOperation I
+GroupUniformArithmeticKHR =9
""",
    "OpenCL.std": """
0 acos I; 1 acosh I; 2 acospi I; 3 asin I; 4 asinh I; 5 asinpi I; 6 atan I; 7 atan2 I I; 8 atanh I; 9 atanpi I; 10
atan2pi I I; 11 cbrt I; 12 ceil I; 13 copysign I I; 14 cos I; 15 cosh I; 16 cospi I; 17 erfc I; 18 erf I; 19 exp I; 20
exp2 I; 21 exp10 I; 22 expm1 I; 23 fabs I; 24 fdim I I; 25 floor I; 26 fma I I I; 27 fmax I I; 28 fmin I I; 29 fmod I I;
30 fract I I; 31 frexp I I; 32 hypot I I; 33 ilogb I; 34 ldexp I I; 35 lgamma I; 36 lgamma_r I I; 37 log I; 38 log2 I;
39 log10 I; 40 log1p I; 41 logb I; 42 mad I I I; 43 maxmag I I; 44 minmag I I; 45 modf I I; 46 nan I; 47 nextafter I I;
48 pow I I; 49 pown I I; 50 powr I I; 51 remainder I I; 52 remquo I I I; 53 rint I; 54 rootn I I; 55 round I; 56 rsqrt
I; 57 sin I; 58 sincos I I; 59 sinh I; 60 sinpi I; 61 sqrt I; 62 tan I; 63 tanh I; 64 tanpi I; 65 tgamma I; 66 trunc I;
67 half_cos I; 68 half_divide I I; 69 half_exp I; 70 half_exp2 I; 71 half_exp10 I; 72 half_log I; 73 half_log2 I; 74
half_log10 I; 75 half_powr I I; 76 half_recip I; 77 half_rsqrt I; 78 half_sin I; 79 half_sqrt I; 80 half_tan I; 81
native_cos I; 82 native_divide I I; 83 native_exp I; 84 native_exp2 I; 85 native_exp10 I; 86 native_log I; 87
native_log2 I; 88 native_log10 I; 89 native_powr I I; 90 native_recip I; 91 native_rsqrt I; 92 native_sin I; 93
native_sqrt I; 94 native_tan I; 141 s_abs I; 142 s_abs_diff I I; 143 s_add_sat I I; 144 u_add_sat I I; 145 s_hadd I I;
146 u_hadd I I; 147 s_rhadd I I; 148 u_rhadd I I; 149 s_clamp I I I; 150 u_clamp I I I; 151 clz I; 152 ctz I; 153
s_mad_hi I I I; 154 u_mad_sat I I I; 155 s_mad_sat I I I; 156 s_max I I; 157 u_max I I; 158 s_min I I; 159 u_min I I;
160 s_mul_hi I I; 161 rotate I I; 162 s_sub_sat I I; 163 u_sub_sat I I; 164 u_upsample I I; 165 s_upsample I I; 166
popcount I; 167 s_mad24 I I I; 168 u_mad24 I I I; 169 s_mul24 I I; 170 u_mul24 I I; 201 u_abs I; 202 u_abs_diff I I; 203
u_mul_hi I I; 204 u_mad_hi I I I; 95 fclamp I I I; 96 degrees I; 97 fmax_common I I; 98 fmin_common I I; 99 mix I I I;
100 radians I; 101 step I I; 102 smoothstep I I I; 103 sign I; 104 cross I I; 105 distance I I; 106 length I; 107
normalize I; 108 fast_distance I I; 109 fast_length I; 110 fast_normalize I; 186 bitselect I I I; 187 select I I I; 171
vloadn I I N; 172 vstoren I I I; 173 vload_half I I; 174 vload_halfn I I N; 175 vstore_half I I I; 176 vstore_half_r I I
I FPRoundingMode; 177 vstore_halfn I I I; 178 vstore_halfn_r I I I FPRoundingMode; 179 vloada_halfn I I N; 180
vstorea_halfn I I I; 181 vstorea_halfn_r I I I FPRoundingMode; 182 shuffle I I; 183 shuffle2 I I I; 184 printf I I*; 185
prefetch I I
""",
    "OpenCL.DebugInfo.100": """
0 DebugInfoNone; 1 DebugCompilationUnit N N I SourceLanguage; 2 DebugTypeBasic I I DebugBaseTypeAttributeEncoding; 3
DebugTypePointer I StorageClass DebugInfoFlags; 4 DebugTypeQualifier I DebugTypeQualifier; 5 DebugTypeArray I I*; 6
DebugTypeVector I N; 7 DebugTypedef I I I N N I; 8 DebugTypeFunction DebugInfoFlags I I*; 9 DebugTypeEnum I I I N N I I
DebugInfoFlags I,I*; 10 DebugTypeComposite I DebugCompositeType I N N I I I DebugInfoFlags I*; 11 DebugTypeMember I I I
N N I I I DebugInfoFlags I?; 12 DebugTypeInheritance I I I I DebugInfoFlags; 13 DebugTypePtrToMember I I; 14
DebugTypeTemplate I I*; 15 DebugTypeTemplateParameter I I I I N N; 16 DebugTypeTemplateTemplateParameter I I I N N; 17
DebugTypeTemplateParameterPack I I N N I*; 18 DebugGlobalVariable I I I N N I I I DebugInfoFlags I?; 19
DebugFunctionDeclaration I I I N N I I DebugInfoFlags; 20 DebugFunction I I I N N I I DebugInfoFlags N I I?; 21
DebugLexicalBlock I N N I I?; 22 DebugLexicalBlockDiscriminator I N I; 23 DebugScope I I?; 24 DebugNoScope; 25
DebugInlinedAt N I I?; 26 DebugLocalVariable I I I N N I DebugInfoFlags N?; 27 DebugInlinedVariable I I; 28 DebugDeclare
I I I; 29 DebugValue I I I I*; 30 DebugOperation DebugOperation N*; 31 DebugExpression I*; 32 DebugMacroDef I N I I?; 33
DebugMacroUndef I N I; 34 DebugImportedEntity I DebugImportedEntity I I N N I; 35 DebugSource I I?
""",
    "NonSemantic.Shader.DebugInfo.100": """
0 DebugInfoNone; 1 DebugCompilationUnit I I I I; 2 DebugTypeBasic I I I I; 3 DebugTypePointer I I I; 4
DebugTypeQualifier I I; 5 DebugTypeArray I I*; 6 DebugTypeVector I I; 7 DebugTypedef I I I I I I; 8 DebugTypeFunction I
I I*; 9 DebugTypeEnum I I I I I I I I I,I*; 10 DebugTypeComposite I I I I I I I I I I*; 11 DebugTypeMember I I I I I I I
I I?; 12 DebugTypeInheritance I I I I; 13 DebugTypePtrToMember I I; 14 DebugTypeTemplate I I*; 15
DebugTypeTemplateParameter I I I I I I; 16 DebugTypeTemplateTemplateParameter I I I I I; 17
DebugTypeTemplateParameterPack I I I I I*; 18 DebugGlobalVariable I I I I I I I I I I?; 19 DebugFunctionDeclaration I I
I I I I I I; 20 DebugFunction I I I I I I I I I I?; 21 DebugLexicalBlock I I I I I?; 22 DebugLexicalBlockDiscriminator I
I I; 23 DebugScope I I?; 24 DebugNoScope; 25 DebugInlinedAt I I I?; 26 DebugLocalVariable I I I I I I I I?; 27
DebugInlinedVariable I I; 28 DebugDeclare I I I I*; 29 DebugValue I I I I*; 30 DebugOperation I I*; 31 DebugExpression
I*; 32 DebugMacroDef I I I I?; 33 DebugMacroUndef I I I; 34 DebugImportedEntity I I I I I I I; 35 DebugSource I I?; 101
DebugFunctionDefinition I I; 102 DebugSourceContinued I; 103 DebugLine I I I I I; 104 DebugNoLine; 105
DebugBuildIdentifier I I; 106 DebugStoragePath I; 107 DebugEntryPoint I I I I; 108 DebugTypeMatrix I I I
""",
    "GLSL.std.450": """
1 Round I; 2 RoundEven I; 3 Trunc I; 4 FAbs I; 5 SAbs I; 6 FSign I; 7 SSign I; 8 Floor I; 9 Ceil I; 10 Fract I; 11
Radians I; 12 Degrees I; 13 Sin I; 14 Cos I; 15 Tan I; 16 Asin I; 17 Acos I; 18 Atan I; 19 Sinh I; 20 Cosh I; 21 Tanh I;
22 Asinh I; 23 Acosh I; 24 Atanh I; 25 Atan2 I I; 26 Pow I I; 27 Exp I; 28 Log I; 29 Exp2 I; 30 Log2 I; 31 Sqrt I; 32
InverseSqrt I; 33 Determinant I; 34 MatrixInverse I; 35 Modf I I; 36 ModfStruct I; 37 FMin I I; 38 UMin I I; 39 SMin I
I; 40 FMax I I; 41 UMax I I; 42 SMax I I; 43 FClamp I I I; 44 UClamp I I I; 45 SClamp I I I; 46 FMix I I I; 47 IMix I I
I; 48 Step I I; 49 SmoothStep I I I; 50 Fma I I I; 51 Frexp I I; 52 FrexpStruct I; 53 Ldexp I I; 54 PackSnorm4x8 I; 55
PackUnorm4x8 I; 56 PackSnorm2x16 I; 57 PackUnorm2x16 I; 58 PackHalf2x16 I; 59 PackDouble2x32 I +Float64; 60
UnpackSnorm2x16 I; 61 UnpackUnorm2x16 I; 62 UnpackHalf2x16 I; 63 UnpackSnorm4x8 I; 64 UnpackUnorm4x8 I; 65
UnpackDouble2x32 I +Float64; 66 Length I; 67 Distance I I; 68 Cross I I; 69 Normalize I; 70 FaceForward I I I; 71
Reflect I I; 72 Refract I I I; 73 FindILsb I; 74 FindSMsb I; 75 FindUMsb I; 76 InterpolateAtCentroid I
+InterpolationFunction; 77 InterpolateAtSample I I +InterpolationFunction; 78 InterpolateAtOffset I I
+InterpolationFunction; 79 NMin I I; 80 NMax I I; 81 NClamp I I I
""",
    "ImageOperands": """
0 None; 1 Bias I +Shader; 2 Lod I; 4 Grad I I; 8 ConstOffset I; 16 Offset I +ImageGatherExtended; 32 ConstOffsets I
+ImageGatherExtended; 64 Sample I; 128 MinLod I +MinLod; 256 MakeTexelAvailable I +VulkanMemoryModel =5; 256
MakeTexelAvailableKHR I +VulkanMemoryModel @KHR_vulkan_memory_model =5; 512 MakeTexelVisible I +VulkanMemoryModel =5;
512 MakeTexelVisibleKHR I +VulkanMemoryModel @KHR_vulkan_memory_model =5; 1024 NonPrivateTexel +VulkanMemoryModel =5;
1024 NonPrivateTexelKHR +VulkanMemoryModel @KHR_vulkan_memory_model =5; 2048 VolatileTexel +VulkanMemoryModel =5; 2048
VolatileTexelKHR +VulkanMemoryModel @KHR_vulkan_memory_model =5; 4096 SignExtend =4; 8192 ZeroExtend =4; 16384
Nontemporal =6; 65536 Offsets I
""",
    "FPFastMathMode": """
0 None; 1 NotNaN; 2 NotInf; 4 NSZ; 8 AllowRecip; 16 Fast; 65536 AllowContractFastINTEL +FPFastMathModeINTEL =9; 131072
AllowReassocINTEL +FPFastMathModeINTEL =9
""",
    "SelectionControl": "0 None; 1 Flatten; 2 DontFlatten",
    "LoopControl": """
0 None; 1 Unroll; 2 DontUnroll; 4 DependencyInfinite =1; 8 DependencyLength N =1; 16 MinIterations N =4; 32
MaxIterations N =4; 64 IterationMultiple N =4; 128 PeelCount N =4; 256 PartialCount N =4; 65536 InitiationIntervalINTEL
N +FPGALoopControlsINTEL =9; 131072 MaxConcurrencyINTEL N +FPGALoopControlsINTEL =9; 262144 DependencyArrayINTEL N
+FPGALoopControlsINTEL =9; 524288 PipelineEnableINTEL N +FPGALoopControlsINTEL =9; 1048576 LoopCoalesceINTEL N
+FPGALoopControlsINTEL =9; 2097152 MaxInterleavingINTEL N +FPGALoopControlsINTEL =9; 4194304 SpeculatedIterationsINTEL N
+FPGALoopControlsINTEL =9; 8388608 NoFusionINTEL +FPGALoopControlsINTEL =9; 16777216 LoopCountINTEL N
+FPGALoopControlsINTEL =9; 33554432 MaxReinvocationDelayINTEL N +FPGALoopControlsINTEL =9
""",
    "FunctionControl": "0 None; 1 Inline; 2 DontInline; 4 Pure; 8 Const; 65536 OptNoneINTEL +OptNoneINTEL =9",
    "MemorySemantics": """
0 Relaxed; 0 None; 2 Acquire; 4 Release; 8 AcquireRelease; 16 SequentiallyConsistent; 64 UniformMemory +Shader; 128
SubgroupMemory; 256 WorkgroupMemory; 512 CrossWorkgroupMemory; 1024 AtomicCounterMemory +AtomicStorage; 2048
ImageMemory; 4096 OutputMemory +VulkanMemoryModel =5; 4096 OutputMemoryKHR +VulkanMemoryModel @KHR_vulkan_memory_model
=5; 8192 MakeAvailable +VulkanMemoryModel =5; 8192 MakeAvailableKHR +VulkanMemoryModel @KHR_vulkan_memory_model =5;
16384 MakeVisible +VulkanMemoryModel =5; 16384 MakeVisibleKHR +VulkanMemoryModel @KHR_vulkan_memory_model =5; 32768
Volatile +VulkanMemoryModel @KHR_vulkan_memory_model =5
""",
    "MemoryAccess": """
0 None; 1 Volatile; 2 Aligned N; 4 Nontemporal; 8 MakePointerAvailable I +VulkanMemoryModel =5; 8
MakePointerAvailableKHR I +VulkanMemoryModel @KHR_vulkan_memory_model =5; 16 MakePointerVisible I +VulkanMemoryModel =5;
16 MakePointerVisibleKHR I +VulkanMemoryModel @KHR_vulkan_memory_model =5; 32 NonPrivatePointer +VulkanMemoryModel =5;
32 NonPrivatePointerKHR +VulkanMemoryModel @KHR_vulkan_memory_model =5; 65536 AliasScopeINTELMask I
+MemoryAccessAliasingINTEL @INTEL_memory_access_aliasing =9; 131072 NoAliasINTELMask I +MemoryAccessAliasingINTEL
@INTEL_memory_access_aliasing =9
""",
    "KernelProfilingInfo": "0 None; 1 CmdExecTime +Kernel",
    "RayFlags": """
0 NoneKHR +RayQueryKHR +RayTracingKHR =9; 1 OpaqueKHR +RayQueryKHR +RayTracingKHR =9; 2 NoOpaqueKHR +RayQueryKHR
+RayTracingKHR =9; 4 TerminateOnFirstHitKHR +RayQueryKHR +RayTracingKHR =9; 8 SkipClosestHitShaderKHR +RayQueryKHR
+RayTracingKHR =9; 16 CullBackFacingTrianglesKHR +RayQueryKHR +RayTracingKHR =9; 32 CullFrontFacingTrianglesKHR
+RayQueryKHR +RayTracingKHR =9; 64 CullOpaqueKHR +RayQueryKHR +RayTracingKHR =9; 128 CullNoOpaqueKHR +RayQueryKHR
+RayTracingKHR =9; 256 SkipTrianglesKHR +RayTraversalPrimitiveCullingKHR =9; 512 SkipAABBsKHR
+RayTraversalPrimitiveCullingKHR =9; 1024 ForceOpacityMicromap2StateEXT +RayTracingOpacityMicromapEXT =9
""",
    "FragmentShadingRate": """
1 Vertical2Pixels +FragmentShadingRateKHR =9; 2 Vertical4Pixels +FragmentShadingRateKHR =9; 4 Horizontal2Pixels
+FragmentShadingRateKHR =9; 8 Horizontal4Pixels +FragmentShadingRateKHR =9
""",
    "SourceLanguage": "0 Unknown; 1 ESSL; 2 GLSL; 3 OpenCL_C; 4 OpenCL_CPP; 5 HLSL; 6 CPP_for_OpenCL; 7 SYCL",
    "ExecutionModel": """
0 Vertex +Shader; 1 TessellationControl +Tessellation; 2 TessellationEvaluation +Tessellation; 3 Geometry +Geometry; 4
Fragment +Shader; 5 GLCompute +Shader; 6 Kernel +Kernel; 5267 TaskNV +MeshShadingNV =9; 5268 MeshNV +MeshShadingNV =9;
5313 RayGenerationNV +RayTracingNV +RayTracingKHR =9; 5313 RayGenerationKHR +RayTracingNV +RayTracingKHR =9; 5314
IntersectionNV +RayTracingNV +RayTracingKHR =9; 5314 IntersectionKHR +RayTracingNV +RayTracingKHR =9; 5315 AnyHitNV
+RayTracingNV +RayTracingKHR =9; 5315 AnyHitKHR +RayTracingNV +RayTracingKHR =9; 5316 ClosestHitNV +RayTracingNV
+RayTracingKHR =9; 5316 ClosestHitKHR +RayTracingNV +RayTracingKHR =9; 5317 MissNV +RayTracingNV +RayTracingKHR =9; 5317
MissKHR +RayTracingNV +RayTracingKHR =9; 5318 CallableNV +RayTracingNV +RayTracingKHR =9; 5318 CallableKHR +RayTracingNV
+RayTracingKHR =9; 5364 TaskEXT +MeshShadingEXT =9; 5365 MeshEXT +MeshShadingEXT =9
""",
    "AddressingModel": """
0 Logical; 1 Physical32 +Addresses; 2 Physical64 +Addresses; 5348 PhysicalStorageBuffer64
+PhysicalStorageBufferAddresses @EXT_physical_storage_buffer @KHR_physical_storage_buffer =5; 5348
PhysicalStorageBuffer64EXT +PhysicalStorageBufferAddresses @EXT_physical_storage_buffer =5
""",
    "MemoryModel": """
0 Simple +Shader; 1 GLSL450 +Shader; 2 OpenCL +Kernel; 3 Vulkan +VulkanMemoryModel =5; 3 VulkanKHR +VulkanMemoryModel
@KHR_vulkan_memory_model =5
""",
    "ExecutionMode": """
0 Invocations N +Geometry; 1 SpacingEqual +Tessellation; 2 SpacingFractionalEven +Tessellation; 3 SpacingFractionalOdd
+Tessellation; 4 VertexOrderCw +Tessellation; 5 VertexOrderCcw +Tessellation; 6 PixelCenterInteger +Shader; 7
OriginUpperLeft +Shader; 8 OriginLowerLeft +Shader; 9 EarlyFragmentTests +Shader; 10 PointMode +Tessellation; 11 Xfb
+TransformFeedback; 12 DepthReplacing +Shader; 14 DepthGreater +Shader; 15 DepthLess +Shader; 16 DepthUnchanged +Shader;
17 LocalSize N N N; 18 LocalSizeHint N N N +Kernel; 19 InputPoints +Geometry; 20 InputLines +Geometry; 21
InputLinesAdjacency +Geometry; 22 Triangles +Geometry +Tessellation; 23 InputTrianglesAdjacency +Geometry; 24 Quads
+Tessellation; 25 Isolines +Tessellation; 26 OutputVertices N +Geometry +Tessellation +MeshShadingNV +MeshShadingEXT; 27
OutputPoints +Geometry +MeshShadingNV +MeshShadingEXT; 28 OutputLineStrip +Geometry; 29 OutputTriangleStrip +Geometry;
30 VecTypeHint N +Kernel; 31 ContractionOff +Kernel; 33 Initializer +Kernel =1; 34 Finalizer +Kernel =1; 35 SubgroupSize
N +SubgroupDispatch =1; 36 SubgroupsPerWorkgroup N +SubgroupDispatch =1; 37 SubgroupsPerWorkgroupId I +SubgroupDispatch
=2; 38 LocalSizeId I I I =2; 39 LocalSizeHintId I I I +Kernel =2; 4421 SubgroupUniformControlFlowKHR +Shader
@KHR_subgroup_uniform_control_flow =9; 4446 PostDepthCoverage +SampleMaskPostDepthCoverage @KHR_post_depth_coverage =9;
4459 DenormPreserve N +DenormPreserve @KHR_float_controls =4; 4460 DenormFlushToZero N +DenormFlushToZero
@KHR_float_controls =4; 4461 SignedZeroInfNanPreserve N +SignedZeroInfNanPreserve @KHR_float_controls =4; 4462
RoundingModeRTE N +RoundingModeRTE @KHR_float_controls =4; 4463 RoundingModeRTZ N +RoundingModeRTZ @KHR_float_controls
=4; 5017 EarlyAndLateFragmentTestsAMD +Shader @AMD_shader_early_and_late_fragment_tests =9; 5027 StencilRefReplacingEXT
+StencilExportEXT @EXT_shader_stencil_export =9; 5079 StencilRefUnchangedFrontAMD +StencilExportEXT
@AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9; 5080 StencilRefGreaterFrontAMD
+StencilExportEXT @AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9; 5081 StencilRefLessFrontAMD
+StencilExportEXT @AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9; 5082
StencilRefUnchangedBackAMD +StencilExportEXT @AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9;
5083 StencilRefGreaterBackAMD +StencilExportEXT @AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9;
5084 StencilRefLessBackAMD +StencilExportEXT @AMD_shader_early_and_late_fragment_tests @EXT_shader_stencil_export =9;
5269 OutputLinesNV +MeshShadingNV +MeshShadingEXT @NV_mesh_shader @EXT_mesh_shader =9; 5269 OutputLinesEXT
+MeshShadingNV +MeshShadingEXT @NV_mesh_shader @EXT_mesh_shader =9; 5270 OutputPrimitivesNV N +MeshShadingNV
+MeshShadingEXT @NV_mesh_shader @EXT_mesh_shader =9; 5270 OutputPrimitivesEXT N +MeshShadingNV +MeshShadingEXT
@NV_mesh_shader @EXT_mesh_shader =9; 5289 DerivativeGroupQuadsNV +ComputeDerivativeGroupQuadsNV
@NV_compute_shader_derivatives =9; 5290 DerivativeGroupLinearNV +ComputeDerivativeGroupLinearNV
@NV_compute_shader_derivatives =9; 5298 OutputTrianglesNV +MeshShadingNV +MeshShadingEXT @NV_mesh_shader
@EXT_mesh_shader =9; 5298 OutputTrianglesEXT +MeshShadingNV +MeshShadingEXT @NV_mesh_shader @EXT_mesh_shader =9; 5366
PixelInterlockOrderedEXT +FragmentShaderPixelInterlockEXT @EXT_fragment_shader_interlock =9; 5367
PixelInterlockUnorderedEXT +FragmentShaderPixelInterlockEXT @EXT_fragment_shader_interlock =9; 5368
SampleInterlockOrderedEXT +FragmentShaderSampleInterlockEXT @EXT_fragment_shader_interlock =9; 5369
SampleInterlockUnorderedEXT +FragmentShaderSampleInterlockEXT @EXT_fragment_shader_interlock =9; 5370
ShadingRateInterlockOrderedEXT +FragmentShaderShadingRateInterlockEXT @EXT_fragment_shader_interlock =9; 5371
ShadingRateInterlockUnorderedEXT +FragmentShaderShadingRateInterlockEXT @EXT_fragment_shader_interlock =9; 5618
SharedLocalMemorySizeINTEL N +VectorComputeINTEL =9; 5620 RoundingModeRTPINTEL N +RoundToInfinityINTEL =9; 5621
RoundingModeRTNINTEL N +RoundToInfinityINTEL =9; 5622 FloatingPointModeALTINTEL N +RoundToInfinityINTEL =9; 5623
FloatingPointModeIEEEINTEL N +RoundToInfinityINTEL =9; 5893 MaxWorkgroupSizeINTEL N N N +KernelAttributesINTEL
@INTEL_kernel_attributes =9; 5894 MaxWorkDimINTEL N +KernelAttributesINTEL @INTEL_kernel_attributes =9; 5895
NoGlobalOffsetINTEL +KernelAttributesINTEL @INTEL_kernel_attributes =9; 5896 NumSIMDWorkitemsINTEL N
+FPGAKernelAttributesINTEL @INTEL_kernel_attributes =9; 5903 SchedulerTargetFmaxMhzINTEL N +FPGAKernelAttributesINTEL
=9; 6154 StreamingInterfaceINTEL N +FPGAKernelAttributesINTEL =9; 6417 NamedBarrierCountINTEL N +VectorComputeINTEL =9
""",
    "StorageClass": """
0 UniformConstant; 1 Input; 2 Uniform +Shader; 3 Output +Shader; 4 Workgroup; 5 CrossWorkgroup; 6 Private +Shader
+VectorComputeINTEL; 7 Function; 8 Generic +GenericPointer; 9 PushConstant +Shader; 10 AtomicCounter +AtomicStorage; 11
Image; 12 StorageBuffer +Shader @KHR_storage_buffer_storage_class @KHR_variable_pointers =3; 5328 CallableDataNV
+RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5328 CallableDataKHR +RayTracingNV +RayTracingKHR
@NV_ray_tracing @KHR_ray_tracing =9; 5329 IncomingCallableDataNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5329 IncomingCallableDataKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5338
RayPayloadNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5338 RayPayloadKHR +RayTracingNV
+RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5339 HitAttributeNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5339 HitAttributeKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5342
IncomingRayPayloadNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5342 IncomingRayPayloadKHR
+RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5343 ShaderRecordBufferNV +RayTracingNV +RayTracingKHR
@NV_ray_tracing @KHR_ray_tracing =9; 5343 ShaderRecordBufferKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5349 PhysicalStorageBuffer +PhysicalStorageBufferAddresses @EXT_physical_storage_buffer
@KHR_physical_storage_buffer =5; 5349 PhysicalStorageBufferEXT +PhysicalStorageBufferAddresses
@EXT_physical_storage_buffer =5; 5385 HitObjectAttributeNV +ShaderInvocationReorderNV =9; 5402 TaskPayloadWorkgroupEXT
+MeshShadingEXT @EXT_mesh_shader =4; 5605 CodeSectionINTEL +FunctionPointersINTEL @INTEL_function_pointers =9; 5936
DeviceOnlyINTEL +USMStorageClassesINTEL @INTEL_usm_storage_classes =9; 5937 HostOnlyINTEL +USMStorageClassesINTEL
@INTEL_usm_storage_classes =9
""",
    "Dim": """
0 1D +Sampled1D +Image1D; 1 2D +Shader +Kernel +ImageMSArray; 2 3D; 3 Cube +Shader +ImageCubeArray; 4 Rect +SampledRect
+ImageRect; 5 Buffer +SampledBuffer +ImageBuffer; 6 SubpassData +InputAttachment
""",
    "SamplerAddressingMode": """
0 None +Kernel; 1 ClampToEdge +Kernel; 2 Clamp +Kernel; 3 Repeat +Kernel; 4 RepeatMirrored +Kernel
""",
    "SamplerFilterMode": "0 Nearest +Kernel; 1 Linear +Kernel",
    "ImageFormat": """
0 Unknown; 1 Rgba32f +Shader; 2 Rgba16f +Shader; 3 R32f +Shader; 4 Rgba8 +Shader; 5 Rgba8Snorm +Shader; 6 Rg32f
+StorageImageExtendedFormats; 7 Rg16f +StorageImageExtendedFormats; 8 R11fG11fB10f +StorageImageExtendedFormats; 9 R16f
+StorageImageExtendedFormats; 10 Rgba16 +StorageImageExtendedFormats; 11 Rgb10A2 +StorageImageExtendedFormats; 12 Rg16
+StorageImageExtendedFormats; 13 Rg8 +StorageImageExtendedFormats; 14 R16 +StorageImageExtendedFormats; 15 R8
+StorageImageExtendedFormats; 16 Rgba16Snorm +StorageImageExtendedFormats; 17 Rg16Snorm +StorageImageExtendedFormats; 18
Rg8Snorm +StorageImageExtendedFormats; 19 R16Snorm +StorageImageExtendedFormats; 20 R8Snorm
+StorageImageExtendedFormats; 21 Rgba32i +Shader; 22 Rgba16i +Shader; 23 Rgba8i +Shader; 24 R32i +Shader; 25 Rg32i
+StorageImageExtendedFormats; 26 Rg16i +StorageImageExtendedFormats; 27 Rg8i +StorageImageExtendedFormats; 28 R16i
+StorageImageExtendedFormats; 29 R8i +StorageImageExtendedFormats; 30 Rgba32ui +Shader; 31 Rgba16ui +Shader; 32 Rgba8ui
+Shader; 33 R32ui +Shader; 34 Rgb10a2ui +StorageImageExtendedFormats; 35 Rg32ui +StorageImageExtendedFormats; 36 Rg16ui
+StorageImageExtendedFormats; 37 Rg8ui +StorageImageExtendedFormats; 38 R16ui +StorageImageExtendedFormats; 39 R8ui
+StorageImageExtendedFormats; 40 R64ui +Int64ImageEXT; 41 R64i +Int64ImageEXT
""",
    "ImageChannelOrder": """
0 R +Kernel; 1 A +Kernel; 2 RG +Kernel; 3 RA +Kernel; 4 RGB +Kernel; 5 RGBA +Kernel; 6 BGRA +Kernel; 7 ARGB +Kernel; 8
Intensity +Kernel; 9 Luminance +Kernel; 10 Rx +Kernel; 11 RGx +Kernel; 12 RGBx +Kernel; 13 Depth +Kernel; 14
DepthStencil +Kernel; 15 sRGB +Kernel; 16 sRGBx +Kernel; 17 sRGBA +Kernel; 18 sBGRA +Kernel; 19 ABGR +Kernel
""",
    "ImageChannelDataType": """
0 SnormInt8 +Kernel; 1 SnormInt16 +Kernel; 2 UnormInt8 +Kernel; 3 UnormInt16 +Kernel; 4 UnormShort565 +Kernel; 5
UnormShort555 +Kernel; 6 UnormInt101010 +Kernel; 7 SignedInt8 +Kernel; 8 SignedInt16 +Kernel; 9 SignedInt32 +Kernel; 10
UnsignedInt8 +Kernel; 11 UnsignedInt16 +Kernel; 12 UnsignedInt32 +Kernel; 13 HalfFloat +Kernel; 14 Float +Kernel; 15
UnormInt24 +Kernel; 16 UnormInt101010_2 +Kernel
""",
    "FPRoundingMode": "0 RTE; 1 RTZ; 2 RTP; 3 RTN",
    "FPDenormMode": "0 Preserve +FunctionFloatControlINTEL =9; 1 FlushToZero +FunctionFloatControlINTEL =9",
    "QuantizationModes": """
0 TRN +ArbitraryPrecisionFixedPointINTEL =9; 1 TRN_ZERO +ArbitraryPrecisionFixedPointINTEL =9; 2 RND
+ArbitraryPrecisionFixedPointINTEL =9; 3 RND_ZERO +ArbitraryPrecisionFixedPointINTEL =9; 4 RND_INF
+ArbitraryPrecisionFixedPointINTEL =9; 5 RND_MIN_INF +ArbitraryPrecisionFixedPointINTEL =9; 6 RND_CONV
+ArbitraryPrecisionFixedPointINTEL =9; 7 RND_CONV_ODD +ArbitraryPrecisionFixedPointINTEL =9
""",
    "FPOperationMode": "0 IEEE +FunctionFloatControlINTEL =9; 1 ALT +FunctionFloatControlINTEL =9",
    "OverflowModes": """
0 WRAP +ArbitraryPrecisionFixedPointINTEL =9; 1 SAT +ArbitraryPrecisionFixedPointINTEL =9; 2 SAT_ZERO
+ArbitraryPrecisionFixedPointINTEL =9; 3 SAT_SYM +ArbitraryPrecisionFixedPointINTEL =9
""",
    "LinkageType": "0 Export +Linkage; 1 Import +Linkage; 2 LinkOnceODR +Linkage @KHR_linkonce_odr =9",
    "AccessQualifier": "0 ReadOnly +Kernel; 1 WriteOnly +Kernel; 2 ReadWrite +Kernel",
    "FunctionParameterAttribute": """
0 Zext +Kernel; 1 Sext +Kernel; 2 ByVal +Kernel; 3 Sret +Kernel; 4 NoAlias +Kernel; 5 NoCapture +Kernel; 6 NoWrite
+Kernel; 7 NoReadWrite +Kernel; 5940 RuntimeAlignedINTEL +RuntimeAlignedAttributeINTEL
""",
    "Decoration": """
0 RelaxedPrecision +Shader; 1 SpecId N +Shader +Kernel; 2 Block +Shader; 3 BufferBlock +Shader; 4 RowMajor +Matrix; 5
ColMajor +Matrix; 6 ArrayStride N +Shader; 7 MatrixStride N +Matrix; 8 GLSLShared +Shader; 9 GLSLPacked +Shader; 10
CPacked +Kernel; 11 BuiltIn BuiltIn; 13 NoPerspective +Shader; 14 Flat +Shader; 15 Patch +Tessellation; 16 Centroid
+Shader; 17 Sample +SampleRateShading; 18 Invariant +Shader; 19 Restrict; 20 Aliased; 21 Volatile; 22 Constant +Kernel;
23 Coherent; 24 NonWritable; 25 NonReadable; 26 Uniform +Shader +UniformDecoration; 27 UniformId I +Shader
+UniformDecoration =4; 28 SaturatedConversion +Kernel; 29 Stream N +GeometryStreams; 30 Location N +Shader; 31 Component
N +Shader; 32 Index N +Shader; 33 Binding N +Shader; 34 DescriptorSet N +Shader; 35 Offset N +Shader; 36 XfbBuffer N
+TransformFeedback; 37 XfbStride N +TransformFeedback; 38 FuncParamAttr FunctionParameterAttribute +Kernel; 39
FPRoundingMode FPRoundingMode; 40 FPFastMathMode FPFastMathMode +Kernel; 41 LinkageAttributes S LinkageType +Linkage; 42
NoContraction +Shader; 43 InputAttachmentIndex N +InputAttachment; 44 Alignment N +Kernel; 45 MaxByteOffset N +Addresses
=1; 46 AlignmentId I +Kernel =2; 47 MaxByteOffsetId I +Addresses =2; 4469 NoSignedWrap @KHR_no_integer_wrap_decoration
=4; 4470 NoUnsignedWrap @KHR_no_integer_wrap_decoration =4; 4999 ExplicitInterpAMD @AMD_shader_explicit_vertex_parameter
=9; 5248 OverrideCoverageNV +SampleMaskOverrideCoverageNV @NV_sample_mask_override_coverage =9; 5250 PassthroughNV
+GeometryShaderPassthroughNV @NV_geometry_shader_passthrough =9; 5252 ViewportRelativeNV +ShaderViewportMaskNV =9; 5256
SecondaryViewportRelativeNV N +ShaderStereoViewNV @NV_stereo_view_rendering =9; 5271 PerPrimitiveNV +MeshShadingNV
+MeshShadingEXT @NV_mesh_shader @EXT_mesh_shader =9; 5271 PerPrimitiveEXT +MeshShadingNV +MeshShadingEXT @NV_mesh_shader
@EXT_mesh_shader =9; 5272 PerViewNV +MeshShadingNV @NV_mesh_shader =9; 5273 PerTaskNV +MeshShadingNV +MeshShadingEXT
@NV_mesh_shader @EXT_mesh_shader =9; 5285 PerVertexKHR +FragmentBarycentricNV +FragmentBarycentricKHR
@NV_fragment_shader_barycentric @KHR_fragment_shader_barycentric =9; 5285 PerVertexNV +FragmentBarycentricNV
+FragmentBarycentricKHR @NV_fragment_shader_barycentric @KHR_fragment_shader_barycentric =9; 5300 NonUniform
+ShaderNonUniform =5; 5300 NonUniformEXT +ShaderNonUniform @EXT_descriptor_indexing =5; 5355 RestrictPointer
+PhysicalStorageBufferAddresses @EXT_physical_storage_buffer @KHR_physical_storage_buffer =5; 5355 RestrictPointerEXT
+PhysicalStorageBufferAddresses @EXT_physical_storage_buffer =5; 5356 AliasedPointer +PhysicalStorageBufferAddresses
@EXT_physical_storage_buffer @KHR_physical_storage_buffer =5; 5356 AliasedPointerEXT +PhysicalStorageBufferAddresses
@EXT_physical_storage_buffer =5; 5386 HitObjectShaderRecordBufferNV +ShaderInvocationReorderNV =9; 5398
BindlessSamplerNV +BindlessTextureNV =9; 5399 BindlessImageNV +BindlessTextureNV =9; 5400 BoundSamplerNV
+BindlessTextureNV =9; 5401 BoundImageNV +BindlessTextureNV =9; 5599 SIMTCallINTEL N +VectorComputeINTEL =9; 5602
ReferencedIndirectlyINTEL +IndirectReferencesINTEL @INTEL_function_pointers =9; 5607 ClobberINTEL S +AsmINTEL =9; 5608
SideEffectsINTEL +AsmINTEL =9; 5624 VectorComputeVariableINTEL +VectorComputeINTEL =9; 5625 FuncParamIOKindINTEL N
+VectorComputeINTEL =9; 5626 VectorComputeFunctionINTEL +VectorComputeINTEL =9; 5627 StackCallINTEL +VectorComputeINTEL
=9; 5628 GlobalVariableOffsetINTEL N +VectorComputeINTEL =9; 5634 CounterBuffer I =4; 5634 HlslCounterBufferGOOGLE I
@GOOGLE_hlsl_functionality1 =9; 5635 UserSemantic S =4; 5635 HlslSemanticGOOGLE S @GOOGLE_hlsl_functionality1 =9; 5636
UserTypeGOOGLE S @GOOGLE_user_type =9; 5822 FunctionRoundingModeINTEL N FPRoundingMode +FunctionFloatControlINTEL =9;
5823 FunctionDenormModeINTEL N FPDenormMode +FunctionFloatControlINTEL =9; 5825 RegisterINTEL +FPGAMemoryAttributesINTEL
@INTEL_fpga_memory_attributes =9; 5826 MemoryINTEL S +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5827
NumbanksINTEL N +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5828 BankwidthINTEL N
+FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5829 MaxPrivateCopiesINTEL N +FPGAMemoryAttributesINTEL
@INTEL_fpga_memory_attributes =9; 5830 SinglepumpINTEL +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5831
DoublepumpINTEL +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5832 MaxReplicatesINTEL N
+FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5833 SimpleDualPortINTEL +FPGAMemoryAttributesINTEL
@INTEL_fpga_memory_attributes =9; 5834 MergeINTEL S S +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5835
BankBitsINTEL N* +FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5836 ForcePow2DepthINTEL N
+FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9; 5899 BurstCoalesceINTEL +FPGAMemoryAccessesINTEL =9; 5900
CacheSizeINTEL N +FPGAMemoryAccessesINTEL =9; 5901 DontStaticallyCoalesceINTEL +FPGAMemoryAccessesINTEL =9; 5902
PrefetchINTEL N +FPGAMemoryAccessesINTEL =9; 5905 StallEnableINTEL +FPGAClusterAttributesINTEL =9; 5907
FuseLoopsInFunctionINTEL +LoopFuseINTEL =9; 5909 MathOpDSPModeINTEL N N +FPGADSPControlINTEL =9; 5914 AliasScopeINTEL I
+MemoryAccessAliasingINTEL =9; 5915 NoAliasINTEL I +MemoryAccessAliasingINTEL =9; 5917 InitiationIntervalINTEL N
+FPGAInvocationPipeliningAttributesINTEL =9; 5918 MaxConcurrencyINTEL N +FPGAInvocationPipeliningAttributesINTEL =9;
5919 PipelineEnableINTEL N +FPGAInvocationPipeliningAttributesINTEL =9; 5921 BufferLocationINTEL N
+FPGABufferLocationINTEL =9; 5944 IOPipeStorageINTEL N +IOPipesINTEL =9; 6080 FunctionFloatingPointModeINTEL N
FPOperationMode +FunctionFloatControlINTEL =9; 6085 SingleElementVectorINTEL +VectorComputeINTEL =9; 6087
VectorComputeCallableFunctionINTEL +VectorComputeINTEL =9; 6140 MediaBlockIOINTEL +VectorComputeINTEL =9
""",
    "BuiltIn": """
0 Position +Shader; 1 PointSize +Shader; 3 ClipDistance +ClipDistance; 4 CullDistance +CullDistance; 5 VertexId +Shader;
6 InstanceId +Shader; 7 PrimitiveId +Geometry +Tessellation +RayTracingNV +RayTracingKHR +MeshShadingNV +MeshShadingEXT;
8 InvocationId +Geometry +Tessellation; 9 Layer +Geometry +ShaderLayer +ShaderViewportIndexLayerEXT +MeshShadingNV
+MeshShadingEXT; 10 ViewportIndex +MultiViewport +ShaderViewportIndex +ShaderViewportIndexLayerEXT +MeshShadingNV
+MeshShadingEXT; 11 TessLevelOuter +Tessellation; 12 TessLevelInner +Tessellation; 13 TessCoord +Tessellation; 14
PatchVertices +Tessellation; 15 FragCoord +Shader; 16 PointCoord +Shader; 17 FrontFacing +Shader; 18 SampleId
+SampleRateShading; 19 SamplePosition +SampleRateShading; 20 SampleMask +Shader; 22 FragDepth +Shader; 23
HelperInvocation +Shader; 24 NumWorkgroups; 25 WorkgroupSize; 26 WorkgroupId; 27 LocalInvocationId; 28
GlobalInvocationId; 29 LocalInvocationIndex; 30 WorkDim +Kernel; 31 GlobalSize +Kernel; 32 EnqueuedWorkgroupSize
+Kernel; 33 GlobalOffset +Kernel; 34 GlobalLinearId +Kernel; 36 SubgroupSize +Kernel +GroupNonUniform
+SubgroupBallotKHR; 37 SubgroupMaxSize +Kernel; 38 NumSubgroups +Kernel +GroupNonUniform; 39 NumEnqueuedSubgroups
+Kernel; 40 SubgroupId +Kernel +GroupNonUniform; 41 SubgroupLocalInvocationId +Kernel +GroupNonUniform
+SubgroupBallotKHR; 42 VertexIndex +Shader; 43 InstanceIndex +Shader; 4160 CoreIDARM +CoreBuiltinsARM; 4161 CoreCountARM
+CoreBuiltinsARM; 4162 CoreMaxIDARM +CoreBuiltinsARM; 4163 WarpIDARM +CoreBuiltinsARM; 4164 WarpMaxIDARM
+CoreBuiltinsARM; 4416 SubgroupEqMask +SubgroupBallotKHR +GroupNonUniformBallot =3; 4416 SubgroupEqMaskKHR
+SubgroupBallotKHR +GroupNonUniformBallot @KHR_shader_ballot =3; 4417 SubgroupGeMask +SubgroupBallotKHR
+GroupNonUniformBallot =3; 4417 SubgroupGeMaskKHR +SubgroupBallotKHR +GroupNonUniformBallot @KHR_shader_ballot =3; 4418
SubgroupGtMask +SubgroupBallotKHR +GroupNonUniformBallot =3; 4418 SubgroupGtMaskKHR +SubgroupBallotKHR
+GroupNonUniformBallot @KHR_shader_ballot =3; 4419 SubgroupLeMask +SubgroupBallotKHR +GroupNonUniformBallot =3; 4419
SubgroupLeMaskKHR +SubgroupBallotKHR +GroupNonUniformBallot @KHR_shader_ballot =3; 4420 SubgroupLtMask
+SubgroupBallotKHR +GroupNonUniformBallot =3; 4420 SubgroupLtMaskKHR +SubgroupBallotKHR +GroupNonUniformBallot
@KHR_shader_ballot =3; 4424 BaseVertex +DrawParameters @KHR_shader_draw_parameters =3; 4425 BaseInstance +DrawParameters
@KHR_shader_draw_parameters =3; 4426 DrawIndex +DrawParameters +MeshShadingNV +MeshShadingEXT
@KHR_shader_draw_parameters @NV_mesh_shader @EXT_mesh_shader =3; 4432 PrimitiveShadingRateKHR +FragmentShadingRateKHR
@KHR_fragment_shading_rate =9; 4438 DeviceIndex +DeviceGroup @KHR_device_group =3; 4440 ViewIndex +MultiView
@KHR_multiview =3; 4444 ShadingRateKHR +FragmentShadingRateKHR @KHR_fragment_shading_rate =9; 4992 BaryCoordNoPerspAMD
@AMD_shader_explicit_vertex_parameter =9; 4993 BaryCoordNoPerspCentroidAMD @AMD_shader_explicit_vertex_parameter =9;
4994 BaryCoordNoPerspSampleAMD @AMD_shader_explicit_vertex_parameter =9; 4995 BaryCoordSmoothAMD
@AMD_shader_explicit_vertex_parameter =9; 4996 BaryCoordSmoothCentroidAMD @AMD_shader_explicit_vertex_parameter =9; 4997
BaryCoordSmoothSampleAMD @AMD_shader_explicit_vertex_parameter =9; 4998 BaryCoordPullModelAMD
@AMD_shader_explicit_vertex_parameter =9; 5014 FragStencilRefEXT +StencilExportEXT @EXT_shader_stencil_export =9; 5253
ViewportMaskNV +ShaderViewportMaskNV +MeshShadingNV @NV_viewport_array2 @NV_mesh_shader =9; 5257 SecondaryPositionNV
+ShaderStereoViewNV @NV_stereo_view_rendering =9; 5258 SecondaryViewportMaskNV +ShaderStereoViewNV
@NV_stereo_view_rendering =9; 5261 PositionPerViewNV +PerViewAttributesNV +MeshShadingNV
@NVX_multiview_per_view_attributes @NV_mesh_shader =9; 5262 ViewportMaskPerViewNV +PerViewAttributesNV +MeshShadingNV
@NVX_multiview_per_view_attributes @NV_mesh_shader =9; 5264 FullyCoveredEXT +FragmentFullyCoveredEXT
@EXT_fragment_fully_covered =9; 5274 TaskCountNV +MeshShadingNV @NV_mesh_shader =9; 5275 PrimitiveCountNV +MeshShadingNV
@NV_mesh_shader =9; 5276 PrimitiveIndicesNV +MeshShadingNV @NV_mesh_shader =9; 5277 ClipDistancePerViewNV +MeshShadingNV
@NV_mesh_shader =9; 5278 CullDistancePerViewNV +MeshShadingNV @NV_mesh_shader =9; 5279 LayerPerViewNV +MeshShadingNV
@NV_mesh_shader =9; 5280 MeshViewCountNV +MeshShadingNV @NV_mesh_shader =9; 5281 MeshViewIndicesNV +MeshShadingNV
@NV_mesh_shader =9; 5286 BaryCoordKHR +FragmentBarycentricNV +FragmentBarycentricKHR @NV_fragment_shader_barycentric
@KHR_fragment_shader_barycentric =9; 5286 BaryCoordNV +FragmentBarycentricNV +FragmentBarycentricKHR
@NV_fragment_shader_barycentric @KHR_fragment_shader_barycentric =9; 5287 BaryCoordNoPerspKHR +FragmentBarycentricNV
+FragmentBarycentricKHR @NV_fragment_shader_barycentric @KHR_fragment_shader_barycentric =9; 5287 BaryCoordNoPerspNV
+FragmentBarycentricNV +FragmentBarycentricKHR @NV_fragment_shader_barycentric @KHR_fragment_shader_barycentric =9; 5292
FragSizeEXT +FragmentDensityEXT +ShadingRateNV @EXT_fragment_invocation_density @NV_shading_rate =9; 5292 FragmentSizeNV
+ShadingRateNV +FragmentDensityEXT @NV_shading_rate @EXT_fragment_invocation_density =9; 5293 FragInvocationCountEXT
+FragmentDensityEXT +ShadingRateNV @EXT_fragment_invocation_density @NV_shading_rate =9; 5293 InvocationsPerPixelNV
+ShadingRateNV +FragmentDensityEXT @NV_shading_rate @EXT_fragment_invocation_density =9; 5294 PrimitivePointIndicesEXT
+MeshShadingEXT @EXT_mesh_shader =9; 5295 PrimitiveLineIndicesEXT +MeshShadingEXT @EXT_mesh_shader =9; 5296
PrimitiveTriangleIndicesEXT +MeshShadingEXT @EXT_mesh_shader =9; 5299 CullPrimitiveEXT +MeshShadingEXT @EXT_mesh_shader
=9; 5319 LaunchIdNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5319 LaunchIdKHR +RayTracingNV
+RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5320 LaunchSizeNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5320 LaunchSizeKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5321
WorldRayOriginNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5321 WorldRayOriginKHR +RayTracingNV
+RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5322 WorldRayDirectionNV +RayTracingNV +RayTracingKHR
@NV_ray_tracing @KHR_ray_tracing =9; 5322 WorldRayDirectionKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5323 ObjectRayOriginNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5323
ObjectRayOriginKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5324 ObjectRayDirectionNV
+RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5324 ObjectRayDirectionKHR +RayTracingNV
+RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5325 RayTminNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5325 RayTminKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5326 RayTmaxNV
+RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5326 RayTmaxKHR +RayTracingNV +RayTracingKHR
@NV_ray_tracing @KHR_ray_tracing =9; 5327 InstanceCustomIndexNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5327 InstanceCustomIndexKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5330
ObjectToWorldNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5330 ObjectToWorldKHR +RayTracingNV
+RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5331 WorldToObjectNV +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5331 WorldToObjectKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5332 HitTNV
+RayTracingNV @NV_ray_tracing =9; 5333 HitKindNV +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5333
HitKindKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing @KHR_ray_tracing =9; 5334 CurrentRayTimeNV
+RayTracingMotionBlurNV @NV_ray_tracing_motion_blur =9; 5351 IncomingRayFlagsNV +RayTracingNV +RayTracingKHR
@NV_ray_tracing @KHR_ray_tracing =9; 5351 IncomingRayFlagsKHR +RayTracingNV +RayTracingKHR @NV_ray_tracing
@KHR_ray_tracing =9; 5352 RayGeometryIndexKHR +RayTracingKHR @KHR_ray_tracing =9; 5374 WarpsPerSMNV +ShaderSMBuiltinsNV
@NV_shader_sm_builtins =9; 5375 SMCountNV +ShaderSMBuiltinsNV @NV_shader_sm_builtins =9; 5376 WarpIDNV
+ShaderSMBuiltinsNV @NV_shader_sm_builtins =9; 5377 SMIDNV +ShaderSMBuiltinsNV @NV_shader_sm_builtins =9; 6021
CullMaskKHR +RayCullMaskKHR @KHR_ray_cull_mask =9
""",
    "Scope": """
0 CrossDevice; 1 Device; 2 Workgroup; 3 Subgroup; 4 Invocation; 5 QueueFamily +VulkanMemoryModel =5; 5 QueueFamilyKHR
+VulkanMemoryModel =5; 6 ShaderCallKHR +RayTracingKHR =9
""",
    "GroupOperation": """
0 Reduce +Kernel +GroupNonUniformArithmetic +GroupNonUniformBallot; 1 InclusiveScan +Kernel +GroupNonUniformArithmetic
+GroupNonUniformBallot; 2 ExclusiveScan +Kernel +GroupNonUniformArithmetic +GroupNonUniformBallot; 3 ClusteredReduce
+GroupNonUniformClustered =3; 6 PartitionedReduceNV +GroupNonUniformPartitionedNV @NV_shader_subgroup_partitioned =9; 7
PartitionedInclusiveScanNV +GroupNonUniformPartitionedNV @NV_shader_subgroup_partitioned =9; 8
PartitionedExclusiveScanNV +GroupNonUniformPartitionedNV @NV_shader_subgroup_partitioned =9
""",
    "KernelEnqueueFlags": "0 NoWait +Kernel; 1 WaitKernel +Kernel; 2 WaitWorkGroup +Kernel",
    "Capability": """
0 Matrix; 1 Shader +Matrix; 2 Geometry +Shader; 3 Tessellation +Shader; 4 Addresses; 5 Linkage; 6 Kernel; 7 Vector16
+Kernel; 8 Float16Buffer +Kernel; 9 Float16; 10 Float64; 11 Int64; 12 Int64Atomics +Int64; 13 ImageBasic +Kernel; 14
ImageReadWrite +ImageBasic; 15 ImageMipmap +ImageBasic; 17 Pipes +Kernel; 18 Groups @AMD_shader_ballot; 19 DeviceEnqueue
+Kernel; 20 LiteralSampler +Kernel; 21 AtomicStorage +Shader; 22 Int16; 23 TessellationPointSize +Tessellation; 24
GeometryPointSize +Geometry; 25 ImageGatherExtended +Shader; 27 StorageImageMultisample +Shader; 28
UniformBufferArrayDynamicIndexing +Shader; 29 SampledImageArrayDynamicIndexing +Shader; 30
StorageBufferArrayDynamicIndexing +Shader; 31 StorageImageArrayDynamicIndexing +Shader; 32 ClipDistance +Shader; 33
CullDistance +Shader; 34 ImageCubeArray +SampledCubeArray; 35 SampleRateShading +Shader; 36 ImageRect +SampledRect; 37
SampledRect +Shader; 38 GenericPointer +Addresses; 39 Int8; 40 InputAttachment +Shader; 41 SparseResidency +Shader; 42
MinLod +Shader; 43 Sampled1D; 44 Image1D +Sampled1D; 45 SampledCubeArray +Shader; 46 SampledBuffer; 47 ImageBuffer
+SampledBuffer; 48 ImageMSArray +Shader; 49 StorageImageExtendedFormats +Shader; 50 ImageQuery +Shader; 51
DerivativeControl +Shader; 52 InterpolationFunction +Shader; 53 TransformFeedback +Shader; 54 GeometryStreams +Geometry;
55 StorageImageReadWithoutFormat +Shader; 56 StorageImageWriteWithoutFormat +Shader; 57 MultiViewport +Geometry; 58
SubgroupDispatch +DeviceEnqueue =1; 59 NamedBarrier +Kernel =1; 60 PipeStorage +Pipes =1; 61 GroupNonUniform =3; 62
GroupNonUniformVote +GroupNonUniform =3; 63 GroupNonUniformArithmetic +GroupNonUniform =3; 64 GroupNonUniformBallot
+GroupNonUniform =3; 65 GroupNonUniformShuffle +GroupNonUniform =3; 66 GroupNonUniformShuffleRelative +GroupNonUniform
=3; 67 GroupNonUniformClustered +GroupNonUniform =3; 68 GroupNonUniformQuad +GroupNonUniform =3; 69 ShaderLayer =5; 70
ShaderViewportIndex =5; 71 UniformDecoration =6; 4165 CoreBuiltinsARM @ARM_core_builtins =9; 4422 FragmentShadingRateKHR
+Shader @KHR_fragment_shading_rate =9; 4423 SubgroupBallotKHR @KHR_shader_ballot =9; 4427 DrawParameters +Shader
@KHR_shader_draw_parameters =3; 4428 WorkgroupMemoryExplicitLayoutKHR +Shader @KHR_workgroup_memory_explicit_layout =9;
4429 WorkgroupMemoryExplicitLayout8BitAccessKHR +WorkgroupMemoryExplicitLayoutKHR @KHR_workgroup_memory_explicit_layout
=9; 4430 WorkgroupMemoryExplicitLayout16BitAccessKHR +Shader @KHR_workgroup_memory_explicit_layout =9; 4431
SubgroupVoteKHR @KHR_subgroup_vote =9; 4433 StorageBuffer16BitAccess @KHR_16bit_storage =3; 4433
StorageUniformBufferBlock16 @KHR_16bit_storage =3; 4434 UniformAndStorageBuffer16BitAccess +StorageBuffer16BitAccess
+StorageUniformBufferBlock16 @KHR_16bit_storage =3; 4434 StorageUniform16 +StorageBuffer16BitAccess
+StorageUniformBufferBlock16 @KHR_16bit_storage =3; 4435 StoragePushConstant16 @KHR_16bit_storage =3; 4436
StorageInputOutput16 @KHR_16bit_storage =3; 4437 DeviceGroup @KHR_device_group =3; 4439 MultiView +Shader @KHR_multiview
=3; 4441 VariablePointersStorageBuffer +Shader @KHR_variable_pointers =3; 4442 VariablePointers
+VariablePointersStorageBuffer @KHR_variable_pointers =3; 4445 AtomicStorageOps @KHR_shader_atomic_counter_ops =9; 4447
SampleMaskPostDepthCoverage @KHR_post_depth_coverage =9; 4448 StorageBuffer8BitAccess @KHR_8bit_storage =5; 4449
UniformAndStorageBuffer8BitAccess +StorageBuffer8BitAccess @KHR_8bit_storage =5; 4450 StoragePushConstant8
@KHR_8bit_storage =5; 4464 DenormPreserve @KHR_float_controls =4; 4465 DenormFlushToZero @KHR_float_controls =4; 4466
SignedZeroInfNanPreserve @KHR_float_controls =4; 4467 RoundingModeRTE @KHR_float_controls =4; 4468 RoundingModeRTZ
@KHR_float_controls =4; 4471 RayQueryProvisionalKHR +Shader @KHR_ray_query =9; 4472 RayQueryKHR +Shader @KHR_ray_query
=9; 4478 RayTraversalPrimitiveCullingKHR +RayQueryKHR +RayTracingKHR @KHR_ray_query @KHR_ray_tracing =9; 4479
RayTracingKHR +Shader @KHR_ray_tracing =9; 5008 Float16ImageAMD +Shader @AMD_gpu_shader_half_float_fetch =9; 5009
ImageGatherBiasLodAMD +Shader @AMD_texture_gather_bias_lod =9; 5010 FragmentMaskAMD +Shader @AMD_shader_fragment_mask
=9; 5013 StencilExportEXT +Shader @EXT_shader_stencil_export =9; 5015 ImageReadWriteLodAMD +Shader
@AMD_shader_image_load_store_lod =9; 5016 Int64ImageEXT +Shader @EXT_shader_image_int64 =9; 5055 ShaderClockKHR +Shader
@KHR_shader_clock =9; 5249 SampleMaskOverrideCoverageNV +SampleRateShading @NV_sample_mask_override_coverage =9; 5251
GeometryShaderPassthroughNV +Geometry @NV_geometry_shader_passthrough =9; 5254 ShaderViewportIndexLayerEXT
+MultiViewport @EXT_shader_viewport_index_layer =9; 5254 ShaderViewportIndexLayerNV +MultiViewport @NV_viewport_array2
=9; 5255 ShaderViewportMaskNV +ShaderViewportIndexLayerNV @NV_viewport_array2 =9; 5259 ShaderStereoViewNV
+ShaderViewportMaskNV @NV_stereo_view_rendering =9; 5260 PerViewAttributesNV +MultiView
@NVX_multiview_per_view_attributes =9; 5265 FragmentFullyCoveredEXT +Shader @EXT_fragment_fully_covered =9; 5266
MeshShadingNV +Shader @NV_mesh_shader =9; 5282 ImageFootprintNV @NV_shader_image_footprint =9; 5283 MeshShadingEXT
+Shader @EXT_mesh_shader =9; 5284 FragmentBarycentricKHR @NV_fragment_shader_barycentric
@KHR_fragment_shader_barycentric =9; 5284 FragmentBarycentricNV @NV_fragment_shader_barycentric
@KHR_fragment_shader_barycentric =9; 5288 ComputeDerivativeGroupQuadsNV @NV_compute_shader_derivatives =9; 5291
FragmentDensityEXT +Shader @EXT_fragment_invocation_density @NV_shading_rate =9; 5291 ShadingRateNV +Shader
@NV_shading_rate @EXT_fragment_invocation_density =9; 5297 GroupNonUniformPartitionedNV @NV_shader_subgroup_partitioned
=9; 5301 ShaderNonUniform +Shader =5; 5301 ShaderNonUniformEXT +Shader @EXT_descriptor_indexing =5; 5302
RuntimeDescriptorArray +Shader =5; 5302 RuntimeDescriptorArrayEXT +Shader @EXT_descriptor_indexing =5; 5303
InputAttachmentArrayDynamicIndexing +InputAttachment =5; 5303 InputAttachmentArrayDynamicIndexingEXT +InputAttachment
@EXT_descriptor_indexing =5; 5304 UniformTexelBufferArrayDynamicIndexing +SampledBuffer =5; 5304
UniformTexelBufferArrayDynamicIndexingEXT +SampledBuffer @EXT_descriptor_indexing =5; 5305
StorageTexelBufferArrayDynamicIndexing +ImageBuffer =5; 5305 StorageTexelBufferArrayDynamicIndexingEXT +ImageBuffer
@EXT_descriptor_indexing =5; 5306 UniformBufferArrayNonUniformIndexing +ShaderNonUniform =5; 5306
UniformBufferArrayNonUniformIndexingEXT +ShaderNonUniform @EXT_descriptor_indexing =5; 5307
SampledImageArrayNonUniformIndexing +ShaderNonUniform =5; 5307 SampledImageArrayNonUniformIndexingEXT +ShaderNonUniform
@EXT_descriptor_indexing =5; 5308 StorageBufferArrayNonUniformIndexing +ShaderNonUniform =5; 5308
StorageBufferArrayNonUniformIndexingEXT +ShaderNonUniform @EXT_descriptor_indexing =5; 5309
StorageImageArrayNonUniformIndexing +ShaderNonUniform =5; 5309 StorageImageArrayNonUniformIndexingEXT +ShaderNonUniform
@EXT_descriptor_indexing =5; 5310 InputAttachmentArrayNonUniformIndexing +InputAttachment +ShaderNonUniform =5; 5310
InputAttachmentArrayNonUniformIndexingEXT +InputAttachment +ShaderNonUniform @EXT_descriptor_indexing =5; 5311
UniformTexelBufferArrayNonUniformIndexing +SampledBuffer +ShaderNonUniform =5; 5311
UniformTexelBufferArrayNonUniformIndexingEXT +SampledBuffer +ShaderNonUniform @EXT_descriptor_indexing =5; 5312
StorageTexelBufferArrayNonUniformIndexing +ImageBuffer +ShaderNonUniform =5; 5312
StorageTexelBufferArrayNonUniformIndexingEXT +ImageBuffer +ShaderNonUniform @EXT_descriptor_indexing =5; 5340
RayTracingNV +Shader @NV_ray_tracing =9; 5341 RayTracingMotionBlurNV +Shader @NV_ray_tracing_motion_blur =9; 5345
VulkanMemoryModel =5; 5345 VulkanMemoryModelKHR @KHR_vulkan_memory_model =5; 5346 VulkanMemoryModelDeviceScope =5; 5346
VulkanMemoryModelDeviceScopeKHR @KHR_vulkan_memory_model =5; 5347 PhysicalStorageBufferAddresses +Shader
@EXT_physical_storage_buffer @KHR_physical_storage_buffer =5; 5347 PhysicalStorageBufferAddressesEXT +Shader
@EXT_physical_storage_buffer =5; 5350 ComputeDerivativeGroupLinearNV @NV_compute_shader_derivatives =9; 5353
RayTracingProvisionalKHR +Shader @KHR_ray_tracing =9; 5357 CooperativeMatrixNV +Shader @NV_cooperative_matrix =9; 5363
FragmentShaderSampleInterlockEXT +Shader @EXT_fragment_shader_interlock =9; 5372 FragmentShaderShadingRateInterlockEXT
+Shader @EXT_fragment_shader_interlock =9; 5373 ShaderSMBuiltinsNV +Shader @NV_shader_sm_builtins =9; 5378
FragmentShaderPixelInterlockEXT +Shader @EXT_fragment_shader_interlock =9; 5379 DemoteToHelperInvocation +Shader =6;
5379 DemoteToHelperInvocationEXT +Shader @EXT_demote_to_helper_invocation =6; 5381 RayTracingOpacityMicromapEXT
+RayQueryKHR +RayTracingKHR @EXT_opacity_micromap =9; 5383 ShaderInvocationReorderNV +RayTracingKHR
@NV_shader_invocation_reorder =9; 5390 BindlessTextureNV @NV_bindless_texture =9; 5568 SubgroupShuffleINTEL
@INTEL_subgroups =9; 5569 SubgroupBufferBlockIOINTEL @INTEL_subgroups =9; 5570 SubgroupImageBlockIOINTEL
@INTEL_subgroups =9; 5579 SubgroupImageMediaBlockIOINTEL @INTEL_media_block_io =9; 5582 RoundToInfinityINTEL
@INTEL_float_controls2 =9; 5583 FloatingPointModeINTEL @INTEL_float_controls2 =9; 5584 IntegerFunctions2INTEL +Shader
@INTEL_shader_integer_functions2 =9; 5603 FunctionPointersINTEL @INTEL_function_pointers =9; 5604
IndirectReferencesINTEL @INTEL_function_pointers =9; 5606 AsmINTEL @INTEL_inline_assembly =9; 5612
AtomicFloat32MinMaxEXT @EXT_shader_atomic_float_min_max =9; 5613 AtomicFloat64MinMaxEXT @EXT_shader_atomic_float_min_max
=9; 5616 AtomicFloat16MinMaxEXT @EXT_shader_atomic_float_min_max =9; 5617 VectorComputeINTEL +VectorAnyINTEL
@INTEL_vector_compute =9; 5619 VectorAnyINTEL @INTEL_vector_compute =9; 5629 ExpectAssumeKHR @KHR_expect_assume =9; 5696
SubgroupAvcMotionEstimationINTEL @INTEL_device_side_avc_motion_estimation =9; 5697 SubgroupAvcMotionEstimationIntraINTEL
@INTEL_device_side_avc_motion_estimation =9; 5698 SubgroupAvcMotionEstimationChromaINTEL
@INTEL_device_side_avc_motion_estimation =9; 5817 VariableLengthArrayINTEL @INTEL_variable_length_array =9; 5821
FunctionFloatControlINTEL @INTEL_float_controls2 =9; 5824 FPGAMemoryAttributesINTEL @INTEL_fpga_memory_attributes =9;
5837 FPFastMathModeINTEL +Kernel @INTEL_fp_fast_math_mode =9; 5844 ArbitraryPrecisionIntegersINTEL
@INTEL_arbitrary_precision_integers =9; 5845 ArbitraryPrecisionFloatingPointINTEL
@INTEL_arbitrary_precision_floating_point =9; 5886 UnstructuredLoopControlsINTEL @INTEL_unstructured_loop_controls =9;
5888 FPGALoopControlsINTEL @INTEL_fpga_loop_controls =9; 5892 KernelAttributesINTEL @INTEL_kernel_attributes =9; 5897
FPGAKernelAttributesINTEL @INTEL_kernel_attributes =9; 5898 FPGAMemoryAccessesINTEL @INTEL_fpga_memory_accesses =9; 5904
FPGAClusterAttributesINTEL @INTEL_fpga_cluster_attributes =9; 5906 LoopFuseINTEL @INTEL_loop_fuse =9; 5908
FPGADSPControlINTEL @INTEL_fpga_dsp_control =9; 5910 MemoryAccessAliasingINTEL @INTEL_memory_access_aliasing =9; 5916
FPGAInvocationPipeliningAttributesINTEL @INTEL_fpga_invocation_pipelining_attributes =9; 5920 FPGABufferLocationINTEL
@INTEL_fpga_buffer_location =9; 5922 ArbitraryPrecisionFixedPointINTEL @INTEL_arbitrary_precision_fixed_point =9; 5935
USMStorageClassesINTEL @INTEL_usm_storage_classes =9; 5939 RuntimeAlignedAttributeINTEL @INTEL_runtime_aligned =9; 5943
IOPipesINTEL @INTEL_io_pipes =9; 5945 BlockingPipesINTEL @INTEL_blocking_pipes =9; 5948 FPGARegINTEL @INTEL_fpga_reg =9;
6016 DotProductInputAll =6; 6016 DotProductInputAllKHR @KHR_integer_dot_product =6; 6017 DotProductInput4x8Bit +Int8 =6;
6017 DotProductInput4x8BitKHR +Int8 @KHR_integer_dot_product =6; 6018 DotProductInput4x8BitPacked =6; 6018
DotProductInput4x8BitPackedKHR @KHR_integer_dot_product =6; 6019 DotProduct =6; 6019 DotProductKHR
@KHR_integer_dot_product =6; 6020 RayCullMaskKHR @KHR_ray_cull_mask =9; 6025 BitInstructions @KHR_bit_instructions =9;
6026 GroupNonUniformRotateKHR +GroupNonUniform @KHR_subgroup_rotate =9; 6033 AtomicFloat32AddEXT
@EXT_shader_atomic_float_add =9; 6034 AtomicFloat64AddEXT @EXT_shader_atomic_float_add =9; 6089
LongConstantCompositeINTEL @INTEL_long_constant_composite =9; 6094 OptNoneINTEL @INTEL_optnone =9; 6095
AtomicFloat16AddEXT @EXT_shader_atomic_float16_add =9; 6114 DebugInfoModuleINTEL @INTEL_debug_module =9; 6141
SplitBarrierINTEL @INTEL_split_barrier =9; 6400 GroupUniformArithmeticKHR @KHR_uniform_group_instructions =9
""",
    "RayQueryIntersection": """
0 RayQueryCandidateIntersectionKHR +RayQueryKHR =9; 1 RayQueryCommittedIntersectionKHR +RayQueryKHR =9
""",
    "RayQueryCommittedIntersectionType": """
0 RayQueryCommittedIntersectionNoneKHR +RayQueryKHR =9; 1 RayQueryCommittedIntersectionTriangleKHR +RayQueryKHR =9; 2
RayQueryCommittedIntersectionGeneratedKHR +RayQueryKHR =9
""",
    "RayQueryCandidateIntersectionType": """
0 RayQueryCandidateIntersectionTriangleKHR +RayQueryKHR =9; 1 RayQueryCandidateIntersectionAABBKHR +RayQueryKHR =9
""",
    "PackedVectorFormat": "0 PackedVectorFormat4x8Bit =6; 0 PackedVectorFormat4x8BitKHR @KHR_integer_dot_product =6",
    "DebugInfoFlags": """
0 None; 1 FlagIsProtected; 2 FlagIsPrivate; 3 FlagIsPublic; 4 FlagIsLocal; 8 FlagIsDefinition; 16 FlagFwdDecl; 32
FlagArtificial; 64 FlagExplicit; 128 FlagPrototyped; 256 FlagObjectPointer; 512 FlagStaticMember; 1024
FlagIndirectVariable; 2048 FlagLValueReference; 4096 FlagRValueReference; 8192 FlagIsOptimized; 16384 FlagIsEnumClass;
32768 FlagTypePassByValue; 65536 FlagTypePassByReference
""",
    "DebugBaseTypeAttributeEncoding": """
0 Unspecified; 1 Address; 2 Boolean; 3 Float; 4 Signed; 5 SignedChar; 6 Unsigned; 7 UnsignedChar
""",
    "DebugCompositeType": "0 Class; 1 Structure; 2 Union",
    "DebugTypeQualifier": "0 ConstType; 1 VolatileType; 2 RestrictType; 3 AtomicType",
    "DebugOperation": """
0 Deref; 1 Plus; 2 Minus; 3 PlusUconst N; 4 BitPiece N N; 5 Swap; 6 Xderef; 7 StackValue; 8 Constu N; 9 Fragment N N
""",
    "DebugImportedEntity": "0 ImportedModule; 1 ImportedDeclaration",
}

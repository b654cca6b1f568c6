//! The things that kernels use, as patterns of the grammar.
//!
//! Besides the grammar's marks, `@` is a number that makes names unique, and `§` qualifies a
//! name with the namespace that the declarations were put in. Every kernel has a `float* o`.

/// Declarations, and a statement that uses them.
pub(super) struct Feature {
    /// These are written in order, often with unrelated declarations between them.
    pub declarations: &'static [&'static str],
    pub statement: &'static str,
    pub sharing: Sharing,
}

/// What the oracle must be told about a feature, since a cubin does not say it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Any variable that it has must exist once.
    Plain,
    /// Each unit may have a copy of its variable `table@`.
    CopyableTable,
    /// It takes a function's address.
    FunctionAddress,
    DynamicShared,
}

const fn plain(declarations: &'static [&'static str], statement: &'static str) -> Feature {
    Feature { declarations, statement, sharing: Sharing::Plain }
}

const fn table(declarations: &'static [&'static str], statement: &'static str) -> Feature {
    Feature { declarations, statement, sharing: Sharing::CopyableTable }
}

/// Code that still compiles if a declaration is lost, but then does something else.
pub(super) const OVERLOADS: &[Feature] = &[
    plain(
        &[
            "$FUNCTION float f@(«int¦double¦long long» x) { return x / 2; }",
            "$FUNCTION float f@($FLOAT x «¦, int = $DEFAULT») $NOEXCEPT { return x * $NUMBER; }",
        ],
        "$OUT += §f@($VALUE + 1.f);",
    ),
    plain(
        &[
            "template <class T> $DEVICE T f@(T x) { return x + 1; }",
            "«template <>¦» $DEVICE float f@(float x) { return x * $NUMBER; }",
        ],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &[
            "$DEVICE inline float f@(double x) { return 1; }",
            "$TEMPLATE $SPECIFIERS T f@(T x) $NOEXCEPT $REQUIRES { return x * $NUMBER; }",
        ],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &[
            "template <class T> struct Trait@ { static constexpr int value = 1; };",
            "template <> struct Trait@<float> { static constexpr int value = $NUMBER; };",
        ],
        "$OUT *= §Trait@<float>::value;",
    ),
    // Only the overload's declaration matters here, since it is never called.
    plain(
        &[
            "$DEVICE char f@(double);",
            "$FUNCTION «double¦$DEDUCED» f@(float x) { return 1.0 * x; }",
        ],
        "$OUT *= sizeof(§f@(1.f));",
    ),
];

/// Functions, and statements, that leave a file free to be split.
pub(super) const CODE: &[Feature] = &[
    plain(
        &["$FUNCTION «float f@(float x, int n = $DEFAULT) $NOEXCEPT¦odd:float (f@)(float x, int n = 1)¦
             auto f@(float x, int n = $DEFAULT) $NOEXCEPT -> $FLOAT¦$DEDUCED f@($FLOAT x, int n = 2)»
           $OPEN return x * $NUMBER + n; $CLOSE"],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &["$TEMPLATE $SPECIFIERS «T f@(T x) $NOEXCEPT¦auto f@(T x) -> decltype(T{x} + T{})¦
             $DEDUCED f@(T x, int = $DEFAULT)» $REQUIRES { return x * x + $NUMBER; }"],
        "$OUT += §f@«¦<float>»($VALUE);",
    ),
    plain(
        &[
            "$DEVICE float inner@(float);",
            "$FUNCTION float f@(float x) { return inner@(x) + $NUMBER; }",
            "$DEVICE float inner@(float x) { return «x * x¦sqrtf(x)¦1 / x¦__expf(x)»; }",
        ],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &[r#"«extern "C" $DEVICE float f@(float x) { return x - $NUMBER; }¦
             extern "C" { $FUNCTION float f@(float x) { return x + $NUMBER; } }»"#],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &["«static¦» $DEVICE __noinline__ int f@(int n) { return n < 2 ? n : f@(n - 1) * f@(n - 2) + 1; }"],
        "$OUT += §f@($INDEX);",
    ),
    // The optimiser can shape a function by the arguments that all of its callers give.
    plain(
        &["«static¦¦template <class = int>» $DEVICE __noinline__ float f@(const float* p, int n) { return p[n] * n; }"],
        "$OUT += §f@(o, «3¦3¦5¦$INDEX»);",
    ),
    plain(
        &["«__host__¦» $DEVICE constexpr int f@(int n) $NOEXCEPT { return n * $NUMBER; }"],
        "«{ constexpr int n = §f@(2); $OUT += n; }¦$OUT += §f@($INDEX);¦$OUT += sizeof(char[§f@(1)]);»",
    ),
    plain(
        &[
            "struct Op@ «¦: Tag» { float a, b; $DEVICE Op@(float x) $NOEXCEPT : «a{x}, b{2}¦a(x), b{3}¦a{x}, b(4)» {}
               $DEVICE float operator()(float x) const «¦&» { return a * x + b; } $DEVICE float get() const; };",
            "$DEVICE «inline¦» float Op@::get() const { return a - b * $NUMBER; }",
        ],
        "$OUT += §Op@($VALUE)«.get()¦(o[2])»;",
    ),
    // These are called without being named.
    plain(
        &[
            "struct Pair@ { float a, b; friend $DEVICE float operator-(Pair@ p) { return p.b - p.a; } };",
            "$FUNCTION float operator*(Pair@ p, int n) { return p.a * n + p.b; }",
            "$FUNCTION bool operator<(Pair@ p, int n) { return p.a < n; }",
        ],
        "{ §Pair@ p{$VALUE, 2}; $OUT += «-p¦p * 3¦(p < 4)»; }",
    ),
    plain(
        &[
            "$FUNCTION float twice@(float x) { return x * $NUMBER; }",
            "struct Guard@ { float* p; float scale = twice@(*p); $DEVICE ~Guard@() { *p = twice@(scale); } };",
        ],
        "{ §Guard@ guard{o}; o[1] = 2; }",
    ),
    plain(
        &[
            "$FUNCTION int start@() { return threadIdx.x + $NUMBER; }",
            "$FUNCTION float f@(float x, int n = start@()) { return x * n; }",
        ],
        "$OUT += §f@($VALUE);",
    ),
    plain(
        &[r#"$FUNCTION int f@(int x) { int y; asm «volatile¦» («"add.s32 %0, %1, $NUMBER;"¦
             "{ .reg .s32 t; { .reg .pred p; setp.gt.s32 p, %1, 0; selp.s32 t, 1, 2, p; } mov.s32 %0, t; }"¦
             "{ /* .global .u32 g; } */ mul.lo.s32 %0, %1, %1; }"¦R"({ .reg .s32 t; neg.s32 t, %1; mov.s32 %0, t; })"¦
             "{ { .shared .align 8 .s32 s@; atom.shared.add.s32 %0, [s@], %1; } }"»
           : "=r"(y) : "r"(x)); return y; }"#],
        "$OUT += §f@($INDEX);",
    ),
    plain(&[], "$OUT += [«=¦&»](«float¦auto» x) «¦-> float» { return x * o[2] + $NUMBER; }($VALUE);"),
    plain(
        &[],
        "switch ($INDEX) { case 0: o[1] = 1; break; case 1: o[3] = o[2]; break; case 2: o[5]++; break;
           case 3: o[7] *= 3; break; case 4: o[9] -= o[1]; break; case 5: o[11] = $NUMBER; }",
    ),
    plain(&[], r#"_Pragma("unroll «1¦2»") for (int i = 0; i < $INDEX; i++) o[i] += $NUMBER;"#),
    plain(&[], "$OUT += «__builtin_LINE()¦C++20:__builtin_COLUMN()¦__LINE__¦__COUNTER__¦sizeof(__PRETTY_FUNCTION__)»;"),
    plain(&[], r#"printf(«"%d }\n"¦"{ @ %d"¦R"(")} %d)"¦"%s %d", __func__», $INDEX);"#),
    plain(&[r#"$FUNCTION void say@(int n) { printf("say @ %d\n", n); }"#], "§say@($INDEX);"),
    plain(&[], "assert($VALUE > $NUMBER);"),
    plain(&[], "«*(void**)o = malloc($INDEX);¦free(*(void**)o);¦*(int**)o = new int{$NUMBER};»"),
    plain(
        &[],
        "{ __shared__ $ALIGNED «float¦char¦double» s@[$NUMBER]; s@[threadIdx.x] = $VALUE; __syncthreads(); $OUT += s@[1]; }",
    ),
    plain(
        &["«static¦» __shared__ $ALIGNED float s@[$NUMBER];"],
        "§s@[threadIdx.x] = $VALUE; __syncthreads(); $OUT += §s@[1];",
    ),
    plain(
        &["$FUNCTION float f@(float x) { __shared__ $ALIGNED float s[$NUMBER]; s[threadIdx.x] = x; __syncthreads(); return s[0]; }"],
        "$OUT += §f@($VALUE);",
    ),
    // It can also drop shared memory that is given one value, or is never read.
    plain(
        &["$FUNCTION float f@(float x) { __shared__ float s«[1]¦[4]»; if (!threadIdx.x) *s = x; __syncthreads(); return *s; }"],
        "«$OUT += §f@($VALUE);¦$OUT += §f@(«1.5f¦2.5f»);¦§f@($VALUE);»",
    ),
    plain(
        &["struct Far@ { static $DEVICE float f(float x, Tag = {}) «__attribute__((noinline)) { return x * x - 2; }¦
             { return [](float v) __attribute__((noinline)) { return v * v - 2; }(x); }» };"],
        "$OUT += §Far@::f(«1.7f¦$VALUE»);",
    ),
    plain(&[], "$OUT += «pow(3.0, (double)o[2])¦pow((double)o[1], (double)o[2])¦sin((double)o[2])»;"),
    table(
        &["«static¦» $DEVICE «const¦constexpr» «float¦int¦char» table@[«4¦»] «=¦» {1, $NUMBER, 3, $NUMBER};"],
        "$OUT += §table@[$INDEX];",
    ),
    table(
        &["$DEVICE const Tag table@[] = {{$NUMBER}, {2}, {$NUMBER}};", "$FUNCTION int f@(int i) { return table@[i].value; }"],
        "$OUT += §f@($INDEX);",
    ),
];

/// A file's `extern __shared__` arrays all start at one address, whatever their names.
pub(super) const DYNAMIC_SHARED: Feature = Feature {
    declarations: &["extern __shared__ $ALIGNED float pool@[];"],
    statement: "{ «¦__shared__ volatile char fixed[$NUMBER]; fixed[$INDEX] = 1;»
        «¦¦¦{ extern __shared__ float s[]; }¦{ constexpr int to = 16 << @ % 7; extern __shared__ __align__(to) float s[]; }»
        «float* s = §pool@;¦extern __shared__ $ALIGNED float s[];¦extern __shared__ $ALIGNED float own@[]; auto* s = own@;»
        s[threadIdx.x] = $VALUE; __syncthreads(); $OUT += s[1]; }",
    sharing: Sharing::DynamicShared,
};

/// A file has at most one of these. The offset of a second one in the constant bank is folded into
/// arithmetic, where the oracle could not tell it from any other number.
pub(super) const CONSTANT_BANK: &[Feature] = &[
    table(
        &["«static¦» __constant__ const float table@[] = {1, $NUMBER, 3};"],
        "$OUT += §table@[$INDEX];",
    ),
    plain(
        &["«static¦» __constant__ float scale@[4] «¦= {1, 2}¦{3}»;"],
        "$OUT *= §scale@[«1¦$INDEX»];",
    ),
];

/// Things that there must be one of, however many kernels use them.
pub(super) const STATE: &[Feature] = &[
    plain(
        &["«$DEVICE¦static $DEVICE¦__managed__¦$DEVICE __managed__¦$DEVICE volatile» «int¦decltype(int{})»
           «count@¦(count@)» «¦= 1¦{2}»;"],
        "$OUT += §count@; §count@ = $INDEX;",
    ),
    plain(&["template <class T> $DEVICE T count@ «¦= T{1}»;"], "$OUT += §count@<int>++;"),
    plain(&["«struct { int n; }¦struct Box@ { int n; }¦Tag typedef Box@; struct { int n; }» $DEVICE box@;"], "$OUT += §box@.n++;"),
    plain(
        &["«$FUNCTION¦template <class = int> $DEVICE» int next@() { static int n «¦= 3»; return atomicAdd(&n, 1); }"],
        "$OUT += §next@();",
    ),
    plain(
        &["struct Ids@ { static $DEVICE int next() { return [] { static int n; return n++; }(); } };"],
        "$OUT += §Ids@::next();",
    ),
    plain(
        &[
            "struct Counter@ { «mutable int¦int mutable» n; $DEVICE int next() const { return atomicAdd(&n, 1); } };",
            "«static¦» $DEVICE const Counter@ counter@[1] = {{$NUMBER}};",
        ],
        "$OUT += §counter@->next();",
    ),
    plain(
        &[
            "struct Inner@ { mutable int n; };",
            "struct Outer@ «{ Inner@ in; $DEVICE int& get() const { return in.n; } }¦: Inner@ { $DEVICE int& get() const { return n; } }»;",
            "$DEVICE const Outer@ counter@{};",
        ],
        "$OUT += atomicAdd(&§counter@.get(), 1);",
    ),
    plain(
        &[r#"$DEVICE __noinline__ int next@() { int n; asm volatile(«"{ .global .u32 count@; atom.global.add.u32 %0, [count@], 1; }"¦
             "{ { .reg .u32 t; .global .align 4 .u32 count@ = 5; { atom.global.add.u32 %0, [count@], 1; } } }"¦
             ".global\n.u32\tcount@[2];\natom.global.add.u32 %0, [count@], 1;"» : "=r"(n)); return n; }"#],
        "$OUT += §next@();",
    ),
    plain(
        &["$DEVICE int cell@;", "$DEVICE int* const pointers@[] = {&cell@, nullptr};"],
        "$OUT += ++*§pointers@[$INDEX];",
    ),
    plain(
        &["«static¦» $DEVICE const int tag@[2] = {1, $NUMBER};"],
        "«*(const int**)o = §tag@;¦$OUT += *(const int**)o == §tag@ + 1;¦$OUT += (unsigned long long)§tag@ >> 8;»",
    ),
    plain(
        &["$FUNCTION const int* tag@() { static const int value[2] = {1, $NUMBER}; return value; }"],
        "«*(const int**)o = §tag@();¦$OUT += *(const int**)o == §tag@();»",
    ),
    plain(
        &["$DEVICE const int tag@ = $NUMBER;", "$DEVICE const int* const pointers@[] = {&tag@, nullptr};"],
        "«*(const int**)o = §pointers@[$INDEX];¦$OUT += *(const int**)o == &§tag@;»",
    ),
    Feature {
        declarations: &["$FUNCTION float f@(float x) { return x * $NUMBER; }"],
        statement: "«*(float (**)(float))o = §f@;¦$OUT += *(float (**)(float))o == &§f@;»",
        sharing: Sharing::FunctionAddress,
    },
    plain(
        &["struct Shape@ { $DEVICE virtual float area() const { return $NUMBER; } };"],
        "*(§Shape@**)o = new §Shape@;",
    ),
];

/// Declarations that no kernel uses, but that look like something else or are hard to skip.
pub(super) const DECOYS: &[&str] = &[
    "$TEMPLATE $GLOBAL void never@(T* o «¦, int = $DEFAULT») $REQUIRES { o[0] = o[1]; }",
    "$TEMPLATE $GLOBAL void never@(T* o) $REQUIRES { o[0] = o[1]; }",
    "$TEMPLATE $GLOBAL void never@(T* o) $REQUIRES;",
    // nvcc accepts a lambda in a template's head only while the template is not used.
    "template «<class T>¦C++20:<class T, bool = ([] { return true; }())>¦C++20:<class T, class = decltype([] {})>¦
      C++20:<class T> requires ([] { return true; }())» «$GLOBAL¦$SPECIFIERS» void never@(T* o) { o[0] = 1; }",
    "$TEMPLATE $SPECIFIERS «T¦$DEDUCED» unused@(T x) $NOEXCEPT $REQUIRES { return x; }",
    "$FUNCTION auto unused@(int = $DEFAULT) $NOEXCEPT -> $FLOAT $OPEN return 1; $CLOSE",
    "«odd:$DEVICE float (*unused@(int))(float) { return nullptr; }¦odd:$DEVICE void unused@(Tag = {1}) = delete;¦
      int host@(int x) try { return x; } catch (...) { return 0; }¦$DEVICE void unused@(Tag = {1});»",
    "static_assert($TRUE, \"__global__ void fake() {\");",
    "const char* text@ = «R\"(__global__ void fake() { \" )\"¦R\"a()\" } __device__ int x; )a\"¦\"\\\"{\"»;",
    "«constexpr¦static const» auto lambda@ = [](int x) { return x + Tag{1}.value; };",
    "$TEMPLATE struct Unused@ : Pick<$TRUE, Tag, T>::type { $DEVICE T get() const $NOEXCEPT { return {}; } };",
    "$TEMPLATE constexpr bool flag@ = $TRUE;",
    "«enum : int { Unused@ = int{1} }¦using Unused@ = $FLOAT¦¦C++20:template <class T> concept Unused@ = $CONSTRAINT»;",
];

// Makes the compiler say what DWARF leaves out. Each answer is a comment in the PTX of a function
// whose parameter points to the type in question, which ties the answer to the type's DWARF entry.
//
// The code that we write mostly enters through `__kb_keep` and `__kb_see`, near the end. comments.rs
// reads the answers.
//
// This text must be valid C++11, and is not preprocessed: probe_code.rs fills in the words in
// capitals, and drops the lines that start with a comment.
// Calls are qualified, since looking into an argument's namespaces would instantiate its type.

// A type without its qualifiers, pointers and array bounds.
template <class T> struct __kb_bare { typedef T type; };
template <class T> struct __kb_bare<const T> { typedef T type; };
template <class T> struct __kb_bare<volatile T> { typedef T type; };
template <class T> struct __kb_bare<const volatile T> { typedef T type; };
template <class T> struct __kb_peel { typedef T type; };
template <class T> struct __kb_core : __kb_peel<typename __kb_bare<T>::type> {};
template <class T> struct __kb_peel<T*> : __kb_core<T> {};
template <class T> struct __kb_peel<T* __restrict> : __kb_core<T> {};
template <class T> struct __kb_peel<T&> : __kb_core<T> {};
template <class T> struct __kb_peel<T& __restrict> : __kb_core<T> {};
template <class T> struct __kb_peel<T&&> : __kb_core<T> {};
template <class T> struct __kb_peel<T[]> : __kb_core<T> {};
template <class T, decltype(sizeof(0)) N> struct __kb_peel<T[N]> : __kb_core<T> {};

// A type's key: a hash of its name, by which a later round finds it without having to spell its name.
DEVICE constexpr unsigned long long __kb_mix(unsigned long long x) { return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull + 1; }
DEVICE constexpr unsigned long long __kb_digest(const char* text, unsigned length) {
  return length == 1 ? (unsigned char)*text
                     : __kb_mix(__kb_mix(__kb_digest(text, length / 2)) + __kb_digest(text + length / 2, length - length / 2));
}
template <class T> DEVICE constexpr long long __kb_key() { return __kb_digest(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__) >> 1; }

// Later rounds specialise this with their questions about the type of that key and its members.
template <long long Key> struct __kb_questions { template <class T> static DEVICE void ask() {} };

// Answers with the key, and asks any questions that wait for it. This function's own symbol gives
// the type's qualified name.
template <class T> DEVICE void __kb_name(T* p) {
  constexpr long long key = ::__kb_key<T>();
  asm volatile("// kernel-build fact key %0" ::"n"(key), "l"(p));
  __kb_questions<key>::template ask<T>();
}

// A scoped enum inside a template has no enumerators until a name is looked up in it.
template <class T, class = void> struct __kb_look_into {};
template <class T> struct __kb_look_into<T, decltype(void(T::__kb_nothing))> {};

// Whether `T` is an enum with a signed integer.
template <class T, bool = __is_enum(T)> struct __kb_signed { enum { value = 0 }; };
template <class T> struct __kb_signed<T, true> : __kb_look_into<T> {
  typedef __underlying_type(T) integer;
  enum { value = integer(-1) < integer(0) };
};

// `T` can bring along the alignment of a typedef that led to it. A pointer to member sheds that.
template <class Pointer> struct __kb_class_of;
template <class T> struct __kb_class_of<int T::*> { typedef T type; };
template <class T, bool = __is_enum(T)> struct __kb_bare_alignment {
  enum { value = alignof(typename __kb_class_of<int T::*>::type) };
};
template <class T> struct __kb_bare_alignment<T, true> { enum { value = sizeof(T) }; };

// Answers with the alignment, the alignment without any typedef, and the sign. `p + 1` makes DWARF
// list the members, and its code shows the size that device code gives the type.
template <class T> DEVICE void __kb_layout(T* p) {
  asm volatile("// kernel-build fact layout %0 %1 %2" ::"n"(alignof(T)), "n"(int(__kb_bare_alignment<T>::value)),
               "n"(int(__kb_signed<T>::value)), "l"(p + 1));
}
template <class T> DEVICE void __kb_undefined(T* p) { asm volatile("// kernel-build fact undefined" ::"l"(p)); }

// DWARF has only the low half of a 128-bit enumerator.
template <class T, T Value, int Index> DEVICE void __kb_enumerator(T* p) {
  typedef __underlying_type(T) integer;
  constexpr long long high = integer(Value) >> 32 >> 32, low = integer(Value);
  asm volatile("// kernel-build fact enumerator %0 %1 %2" ::"n"(Index), "n"(high), "n"(low), "l"(p));
}

// Like `std::enable_if`.
template <bool> struct __kb_if {};
template <> struct __kb_if<true> { typedef void type; };

// The value of `T{}` is read from the initialiser of a sample. Without `constexpr`, the compiler can
// drop an initialiser in silence. The last byte shows that the PTX lists bytes, and all of them.
template <class T> struct __kb_sample { T value; char last; };

// The pragma lets this call a constructor that is meant for the host alone.
#pragma nv_exec_check_disable
template <class T> HOST DEVICE constexpr __kb_sample<T> __kb_make() { return {T{}, 1}; }
template <class T> DEVICE void __kb_constant(T* p) {
  static constexpr __kb_sample<T> sample = ::__kb_make<T>();
  asm volatile("// kernel-build fact constant" ::"l"(&sample), "l"(p));
}

// The compiler cannot return an empty-initialised union from a function, but can fold one in place.
template <class T> DEVICE void __kb_folded(T* p) {
  static constexpr __kb_sample<T> sample{T{}, 1};
  asm volatile("// kernel-build fact constant" ::"l"(&sample), "l"(p));
}
template <class T, class = void> struct __kb_if_folded { static DEVICE void ask() {} };
template <class T> struct __kb_if_folded<T, typename __kb_if<__kb_sample<T>{T{}, 1}.last == 1>::type> {
  static DEVICE void ask() { ::__kb_folded<T>(0); }
};

// A type whose constructor does nothing is zeros, but for any null pointers to members.
template <class T, class = void> struct __kb_is_trivial { enum { value = 0 }; };
template <class T> struct __kb_is_trivial<T, decltype(void(T()))> { enum { value = __has_trivial_constructor(T) }; };
template <class T> DEVICE void __kb_trivial(T* p) {
  static T sample;
  asm volatile("// kernel-build fact trivial" ::"l"(__builtin_addressof(sample)), "l"(p));
}
template <class T> DEVICE void __kb_no_sample(T* p) {
  asm volatile("// kernel-build fact unsampled %0" ::"n"(int(__kb_is_trivial<T>::value)), "l"(p));
}

// A sample that is no constant is an error, so this first tests whether it is one. The test uses a
// function's result, since the compiler takes any aggregate `T{}` for a constant.
template <class T, class = void> struct __kb_if_constant { static DEVICE void ask() { ::__kb_no_sample<T>(0); } };
template <class T> struct __kb_if_constant<T, typename __kb_if< ::__kb_make<T>().last == 1>::type> {
  static DEVICE void ask() { ::__kb_constant<T>(0); }
};
template <class T, bool = __kb_is_trivial<T>::value> struct __kb_take_sample : __kb_if_constant<T> {};
template <class T> struct __kb_take_sample<T, true> { static DEVICE void ask() { ::__kb_trivial<T>(0); } };

// Asks for the default value. Only a type that passes these tests, and allows `T{}`, gets a sample.
template <class T, bool = sizeof(T) <= LARGEST_SAMPLE && __has_trivial_destructor(T) && !__is_polymorphic(T), class = void>
struct __kb_default { static DEVICE void ask() { ::__kb_no_sample<T>(0); } };
template <class T> struct __kb_default<T, true, decltype(void(__kb_sample<T>{T{}, 1}))> : __kb_take_sample<T> {};

// `Extent` is how much to ask of a type: 1 is its name, 2 also its layout, and 3 also its default
// value. It is `Detail` in probe.rs.
template <int Extent, class T> struct __kb_defined { static DEVICE void ask() { ::__kb_layout<T>(0); } };
template <class T> struct __kb_defined<3, T> {
  static DEVICE void ask() { ::__kb_layout<T>(0); __kb_default<T>::ask(); }
};
template <int Extent, class T, class = void> struct __kb_inside { static DEVICE void ask() { ::__kb_undefined<T>(0); } };
template <int Extent, class T> struct __kb_inside<Extent, T, decltype(void(sizeof(T)))> : __kb_defined<Extent, T> {};

// Only classes, unions and enums are asked about.
template <int Extent, class T, bool = __is_class(T) || __is_union(T) || __is_enum(T)> struct __kb_visit {
  static DEVICE void ask() {}
};
template <int Extent, class T> struct __kb_visit<Extent, T, true> {
  static DEVICE void ask() { ::__kb_name<T>(0); __kb_inside<Extent, T>::ask(); }
};
template <class T> struct __kb_visit<1, T, true> { static DEVICE void ask() { ::__kb_name<T>(0); } };

// Asks about each of the types, or about what it points to or is an array of.
template <int Extent, class... T> DEVICE void __kb_see() {
  int each[] = {0, (__kb_visit<Extent, typename __kb_core<T>::type>::ask(), 0)...};
  (void)each;
}

// Taking an object's address keeps it in DWARF, which drops unused parameters.
template <int Extent, class T> DEVICE void __kb_object(const volatile T& object) {
  asm volatile("" ::"l"(__builtin_addressof(object)));
  ::__kb_see<Extent, T>();
}
template <int Extent, class... T> DEVICE void __kb_parameters(void (*)(T...)) { ::__kb_see<Extent, T...>(); }

// What the empty body of a kernel calls for each parameter.
template <class T> DEVICE void __kb_keep(const volatile T& parameter) { ::__kb_object<PARAMETER_EXTENT, T>(parameter); }

// Stops a compile that has far too many kernel instances. The compiler cannot count them, and takes
// many minutes over tens of thousands. So one instance in 64 defines one of 65,536 functions (its
// "seat"), chosen by its hash, and a function defined twice is an error. That is all but sure to
// happen past the limit, and happens to 3% of files with 4,096 instances. The instances are then
// counted, without making code. If they are few enough, the pass goes on without this check.
template <unsigned long long Number> struct __kb_seat {};
template <unsigned long long Hash, bool = PARAMETER_EXTENT == 3 && Hash % 64 == 0> struct __kb_count_instance {};
template <unsigned long long Hash> struct __kb_count_instance<Hash, true> {
  friend void __kb_take_seat(__kb_seat<Hash / 64 % 65536>) {}
};

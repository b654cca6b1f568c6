// Makes the compiler say what DWARF leaves out. For each class and enum that is reached, it emits
// a function whose symbol holds the type's alignment, signedness and qualified name, and whose
// parameter is the type's DWARF entry. This text is not preprocessed, and must be valid C++11.
template <int Align, int Signed, class T> DEVICE void __kb_complete(T* p) { asm volatile("" ::"l"(p + 1)); }
template <int Align, int Signed, class T> DEVICE void __kb_opaque(T* p) { asm volatile("" ::"l"(p)); }

template <class T> struct __kb_bare { typedef T type; };
template <class T> struct __kb_bare<const T> { typedef T type; };
template <class T> struct __kb_bare<volatile T> { typedef T type; };
template <class T> struct __kb_bare<const volatile T> { typedef T type; };
template <class T> struct __kb_void { typedef void type; };

template <class T, bool = __is_enum(T)> struct __kb_signed { enum { value = 0 }; };
template <class T> struct __kb_signed<T, true> {
  typedef __underlying_type(T) integer;
  enum { value = integer(-1) < integer(0) };
};

template <class T, unsigned long long Size> struct __kb_members { static DEVICE void run() {} };

template <class T, class = void> struct __kb_named {
  static DEVICE void run() { __kb_opaque<1, 0, T>(0); }
};
template <class T> struct __kb_named<T, decltype(void(sizeof(T)))> {
  static DEVICE void run() {
    __kb_complete<alignof(T), __kb_signed<T>::value, T>(0);
    __kb_members<T, sizeof(T)>::run();
  }
};

template <class T> DEVICE void __kb_see();
template <class T, bool = __is_class(T) || __is_union(T) || __is_enum(T)> struct __kb_visit {
  static DEVICE void run() {}
};
template <class T> struct __kb_visit<T, true> : __kb_named<T> {};
template <class T> struct __kb_inner { static DEVICE void run() { __kb_see<T>(); } };
template <class T> struct __kb_visit<T*, false> : __kb_inner<T> {};
template <class T> struct __kb_visit<T* __restrict, false> : __kb_inner<T> {};
template <class T> struct __kb_visit<T&, false> : __kb_inner<T> {};
template <class T> struct __kb_visit<T[], false> : __kb_inner<T> {};
template <class T, decltype(sizeof(0)) N> struct __kb_visit<T[N], false> : __kb_inner<T> {};
template <class... T> struct __kb_visit<void(T...), false> {
  static DEVICE void run() { int each[] = {0, (__kb_see<T>(), 0)...}; (void)each; }
};
template <class T> DEVICE void __kb_see() { __kb_visit<typename __kb_bare<T>::type>::run(); }

// The compiler drops an unused parameter from DWARF, and shifts the later ones.
template <class T> DEVICE void __kb_keep(const volatile T& parameter) {
  asm volatile("" ::"l"(__builtin_addressof(parameter)));
  __kb_see<T>();
}

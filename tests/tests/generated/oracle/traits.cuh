
// What the static_asserts ask about a type. They follow the user's text, and make no code.
namespace oracle {
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T, class... Any> constexpr bool among = (same<T, Any> || ...);

template <class T> struct Unqualified { using type = T; };
template <class T> struct Unqualified<T* __restrict> { using type = T*; };
template <class T> struct Bare : Unqualified<T> {};
template <class T> struct Bare<const T> : Unqualified<T> {};
template <class T> struct Bare<volatile T> : Unqualified<T> {};
template <class T> struct Bare<const volatile T> : Unqualified<T> {};
template <class T> using bare = typename Bare<T>::type;

template <class T, int Size, bool Signed> constexpr bool is_integer() {
  if constexpr (among<T, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                      unsigned long, long long, unsigned long long, __int128, unsigned __int128,
                      char16_t, char32_t, wchar_t>) {
    return sizeof(T) == Size && (T(-1) < T(0)) == Signed;
  }
  return false;
}

// A typedef's alignment follows a type into templates, but not into a pointer to member. The
// generator gives no enum an alignment of its own.
template <class T> struct ClassOf;
template <class T> struct ClassOf<char T::*> { using type = T; };
template <class T> constexpr size_t own_alignment() {
  if constexpr (__is_enum(T)) return sizeof(T);
  else return alignof(typename ClassOf<char T::*>::type);
}

// An enum of bool holds an unsigned byte.
template <class T, bool = __is_enum(T)> struct Underlying { using type = void; };
template <class T> struct Underlying<T, true> {
  using type = typename Pick<same<__underlying_type(T), bool>, unsigned char, __underlying_type(T)>::type;
};

template <class T> constexpr bool is_of_bool = same<__underlying_type(T), bool>;
template <class T, class = void> constexpr bool has_sign = false;
template <class T> constexpr bool has_sign<T, decltype(void(T{0}))> = !is_of_bool<T>;

// Adding const changes every type but a function and one that has it already.
template <class T> constexpr bool is_read_only = same<T, const T>;
template <class T> constexpr bool is_function = false;
template <class R, class... P> constexpr bool is_function<R(P...)> = true;

struct None;
template <class T> struct Pointee { using type = None; };
template <class T> struct Pointee<T*> { using type = T; };
template <class T> struct Pointee<T&> { using type = T; };

template <class T> struct Element { using type = None; };
template <class T, size_t N> struct Element<T[N]> { using type = T; };

template <int Index, class Kernel> struct Parameter;
template <class First, class... Rest> struct Parameter<0, void (*)(First, Rest...)> { using type = First; };
template <int Index, class First, class... Rest>
struct Parameter<Index, void (*)(First, Rest...)> : Parameter<Index - 1, void (*)(Rest...)> {};

constexpr unsigned __int128 wide(unsigned long long high, unsigned long long low) {
  return (unsigned __int128)high << 64 | low;
}
}

// The result of an intrinsic that is not modelled. It fits most uses, so that the rest of the file compiles.
#pragma once
#include <type_traits>

struct ct_unknown {
  ct_unknown() = default;
  template <class T> ct_unknown(const T &);
  template <class T> operator T() const;
  ct_unknown operator[](int) const;
  ct_unknown operator-() const;
};

template <class T, class U>
using ct_if_unknown = std::enable_if_t<std::is_same_v<T, ct_unknown> || std::is_same_v<U, ct_unknown>, ct_unknown>;
#define CT_OPERATOR(op) template <class T, class U> ct_if_unknown<T, U> operator op(const T &, const U &);
CT_OPERATOR(+) CT_OPERATOR(-) CT_OPERATOR(*) CT_OPERATOR(/) CT_OPERATOR(%) CT_OPERATOR(&) CT_OPERATOR(|) CT_OPERATOR(^)
CT_OPERATOR(<<) CT_OPERATOR(>>) CT_OPERATOR(<) CT_OPERATOR(>) CT_OPERATOR(<=) CT_OPERATOR(>=) CT_OPERATOR(==)
CT_OPERATOR(!=) CT_OPERATOR(+=) CT_OPERATOR(-=) CT_OPERATOR(*=) CT_OPERATOR(|=) CT_OPERATOR(&=)
#undef CT_OPERATOR

/* Sends a call through the trampoline of abi.h. watch.py writes the uses of these macros. It comes after shim.h. */

#define CT_PASTE(first, second) first##second
#define CT_JOIN(first, second) CT_PASTE(first, second)

/* Whether a value travels in a ymm or zmm register. A function that takes or returns one owes no vzeroupper. */
#ifdef __x86_64__
#define CT_IS_WIDE(...) (__extension__ sizeof(__VA_ARGS__) == 32 || __extension__ sizeof(__VA_ARGS__) == 64)
#else
#define CT_IS_WIDE(...) 0
#endif

/* The function and its arguments each come in brackets. */
#define CT_BARE(...) __VA_ARGS__
#define CT_DIRECTLY(site, is_wide, function, arguments) CT_BARE function arguments

#ifndef __cplusplus
#if defined __x86_64__ && !defined __clang__ && __GNUC__ >= 9
#define CT_CONVENTION(function) (__builtin_has_attribute(__typeof__(*function), ms_abi) ? CT_MS_ABI : 0)
#else
#define CT_CONVENTION(function) 0
#endif
#define CT_BY_POINTER(site, is_wide, function, arguments)                                         \
  ((__typeof__(&*function))ct_arm(site, (ct_code)function,                                        \
                                  (is_wide || CT_IS_WIDE(function arguments) ? CT_WIDE : 0) |     \
                                      CT_CONVENTION(function))) arguments
#define CT_BY_LAMBDA CT_BY_POINTER
#else
template <class T> struct ct_result_of { enum { is_wide = CT_IS_WIDE(T) }; };
template <> struct ct_result_of<void> { enum { is_wide = 0 }; };

#define CT_BY_POINTER(site, is_wide_, function, arguments)     \
  ((decltype(&*function))ct_arm(site, (ct_code)&*function,     \
                                is_wide_ || ct_result_of<decltype(function arguments)>::is_wide)) arguments

/* An overload, a method or a template with deduced arguments has no address to take. This function stands in for it:
   the optimiser either inlines it here or ends with a jump to it, so no other frame lies under the trampoline. */
template <class Lambda> static auto ct_run(Lambda *call) -> decltype((*call)()) { return (*call)(); }

template <class Lambda> static inline auto ct_watch(int site, int is_wide, Lambda call) -> decltype(call()) {
  is_wide |= ct_result_of<decltype(call())>::is_wide;
  return ((decltype(&ct_run<Lambda>))ct_arm(site, (ct_code)&ct_run<Lambda>, is_wide))(&call);
}

#if __cplusplus >= 201402L
#define CT_SAME_RESULT ->decltype(auto)
#else
#define CT_SAME_RESULT
#endif
#define CT_BY_LAMBDA(site, is_wide, function, arguments) \
  ct_watch(site, is_wide, [&]() CT_SAME_RESULT { return CT_BARE function arguments; })
#endif

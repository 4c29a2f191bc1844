// A library that exports nothing, and registers its handlers and its type when it is loaded.

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

struct Start {
    static inline ffi::TypeId id;
    int32_t value;
};

ffi::ErrorOr<std::unique_ptr<Start>> instantiate(int32_t start) { return std::make_unique<Start>(Start{start}); }

ffi::Error execute(Start *start, ffi::ResultBuffer<ffi::S32> y) {
    *y->typed_data() = -start->value;
    return ffi::Error::Success();
}

constexpr auto info = ffi::MakeTypeInfo<Start>();
XLA_FFI_REGISTER_TYPE(XLA_FFI_GetApi(), "start", &Start::id, &info);
XLA_FFI_DEFINE_HANDLER(kInstantiate, instantiate, ffi::Ffi::BindInstantiate().Attr<int32_t>("start"));
XLA_FFI_DEFINE_HANDLER(kExecute, execute, ffi::Ffi::Bind().Ctx<ffi::State<Start>>().Ret<ffi::Buffer<ffi::S32>>());
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "count", "Host", {kInstantiate, nullptr, nullptr, kExecute});
// This one would fail, and must not replace the other.
XLA_FFI_REGISTER_HANDLER(XLA_FFI_GetApi(), "count", "CUDA", kExecute);

}  // namespace

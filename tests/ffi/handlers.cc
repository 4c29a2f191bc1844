// Handlers that use all of XLA's foreign function interface. They know nothing of thunkrt.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>
#include <string>
#include <thread>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Integers = ffi::Buffer<ffi::S32>;
template <class T>
using Result = ffi::Result<T>;

// Attributes that a handler binds must have exactly its types.
static ffi::Error scale(Floats x, float factor, Result<Floats> y) {
    if (factor < 0) return ffi::Error::InvalidArgument("the factor is negative" + std::string(200, '!') + " indeed");
    for (size_t i = 0; i < x.element_count(); ++i) y->typed_data()[i] = factor * x.typed_data()[i];
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(Scale, scale, ffi::Ffi::Bind().Arg<Floats>().Attr<float>("factor").Ret<Floats>());

// Writes all that its frame holds, as text, to its first result. Where a struct's size is not the header's, it says so.
#define CHECK_SIZE(type, value) ((value).struct_size == type##_STRUCT_SIZE ? "" : "<wrong " #type ">")

static size_t byte_count(XLA_FFI_DataType type, size_t count) {
    if (type == XLA_FFI_DataType_S2 || type == XLA_FFI_DataType_U2) return (count + 3) / 4;
    if (type == XLA_FFI_DataType_S4 || type == XLA_FFI_DataType_U4 || type == XLA_FFI_DataType_F4E2M1FN) return (count + 1) / 2;
    return count * ffi::ByteWidth(static_cast<ffi::DataType>(type));
}

static std::string hex(const void *data, XLA_FFI_DataType type, size_t count) {
    std::string text;
    for (size_t i = 0; i < byte_count(type, count); ++i) {
        const auto byte = static_cast<const uint8_t *>(data)[i];
        text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    return text;
}

static std::string describe(const XLA_FFI_Attrs &attrs) {
    std::string text = std::string("{") + CHECK_SIZE(XLA_FFI_Attrs, attrs);
    for (int64_t i = 0; i < attrs.size; ++i) {
        text += std::string(attrs.names[i]->ptr, attrs.names[i]->len) + "=";
        if (attrs.types[i] == XLA_FFI_AttrType_SCALAR) {
            const auto *scalar = static_cast<XLA_FFI_Scalar *>(attrs.attrs[i]);
            text += std::to_string(scalar->dtype) + ":" + hex(scalar->value, scalar->dtype, 1);
        } else if (attrs.types[i] == XLA_FFI_AttrType_ARRAY) {
            const auto *array = static_cast<XLA_FFI_Array *>(attrs.attrs[i]);
            text += std::to_string(array->dtype) + "[" + hex(array->data, array->dtype, array->size) + "]";
        } else if (attrs.types[i] == XLA_FFI_AttrType_STRING) {
            const auto *span = static_cast<XLA_FFI_ByteSpan *>(attrs.attrs[i]);
            text += "'" + std::string(span->ptr, span->len) + "'";
        } else {
            text += describe(*static_cast<XLA_FFI_Attrs *>(attrs.attrs[i]));
        }
        text += " ";
    }
    return text + "}";
}

static std::string describe(void **buffers, int64_t count, bool with_data) {
    std::string text = "(";
    for (int64_t i = 0; i < count; ++i) {
        const auto &buffer = *static_cast<XLA_FFI_Buffer *>(buffers[i]);
        size_t elements = 1;
        text += CHECK_SIZE(XLA_FFI_Buffer, buffer) + std::to_string(buffer.dtype);
        for (int64_t axis = 0; axis < buffer.rank; ++axis) {
            text += "x" + std::to_string(buffer.dims[axis]);
            elements *= buffer.dims[axis];
        }
        text += (with_data ? ":" + hex(buffer.data, buffer.dtype, elements) : "") + " ";
    }
    return text + ")";
}

extern "C" XLA_FFI_Error *Describe(XLA_FFI_CallFrame *frame) {
    if (frame->extension_start) return Scale(frame);
    std::string text = describe(frame->args.args, frame->args.size, true) +
                       describe(frame->rets.rets, frame->rets.size, false) + describe(frame->attrs) +
                       CHECK_SIZE(XLA_FFI_CallFrame, *frame) + CHECK_SIZE(XLA_FFI_Args, frame->args) +
                       CHECK_SIZE(XLA_FFI_Rets, frame->rets) + CHECK_SIZE(XLA_FFI_Api_Version, frame->api->api_version);
    const auto &result = *static_cast<XLA_FFI_Buffer *>(frame->rets.rets[0]);
    text.resize(result.dims[0], ' ');
    std::memcpy(result.data, text.data(), text.size());
    return nullptr;
}

// Calls the functions that no other handler here does, and gives a 1 for each that answers as the header says.
extern "C" XLA_FFI_Error *Probe(XLA_FFI_CallFrame *frame) {
    if (frame->extension_start) return Scale(frame);
    const XLA_FFI_Api *api = frame->api;
    auto *passed = static_cast<int32_t *>(static_cast<XLA_FFI_Buffer *>(frame->rets.rets[0])->data);
    auto is_unimplemented = [&](XLA_FFI_Error *error) {
        const auto details = ffi::internal::GetErrorDetails(api, error);
        const bool is_right = details.errc == XLA_FFI_Error_Code_UNIMPLEMENTED && std::strstr(details.message, "GPU");
        ffi::internal::DestroyError(api, error);
        return is_right;
    };
    *passed++ = api->struct_size == XLA_FFI_Api_STRUCT_SIZE && api->api_version.minor_version == XLA_FFI_API_MINOR;
    XLA_FFI_Stream_Get_Args stream{XLA_FFI_Stream_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, nullptr};
    *passed++ = is_unimplemented(api->XLA_FFI_Stream_Get(&stream));
    XLA_FFI_DeviceMemory_Allocate_Args memory{XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, nullptr, frame->ctx, 8, 8, nullptr};
    *passed++ = is_unimplemented(api->XLA_FFI_DeviceMemory_Allocate(&memory));
    const XLA_FFI_Extension stale{};
    XLA_FFI_InvokeContext_FindExtension_Args find{XLA_FFI_InvokeContext_FindExtension_Args_STRUCT_SIZE, nullptr, frame->ctx, 7, &stale};
    *passed++ = !api->XLA_FFI_InvokeContext_FindExtension(&find) && !find.extension;
    XLA_FFI_CustomOptions_Get_Args options{XLA_FFI_CustomOptions_Get_Args_STRUCT_SIZE, nullptr, frame->ctx, nullptr};
    *passed++ = !api->XLA_FFI_CustomOptions_Get(&options) && describe(*options.attrs) == "{}";
    return nullptr;
}

extern "C" XLA_FFI_Error *FromTheFuture(XLA_FFI_CallFrame *frame) {
    XLA_FFI_Error *error = Scale(frame);
    reinterpret_cast<XLA_FFI_Metadata_Extension *>(frame->extension_start)->metadata->api_version.major_version = 7;
    return error;
}

// Adds its position in memory to each element, through the operand if that is the result's memory.
static ffi::Error add_position(Floats x, bool in_place, Result<Floats> y) {
    if (in_place != (x.typed_data() == y->typed_data())) return ffi::Error::Internal("the alias was not honoured");
    for (size_t i = 0; i < x.element_count(); ++i) (in_place ? x : *y).typed_data()[i] = x.typed_data()[i] + 1000 * i;
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(AddPosition, add_position,
                              ffi::Ffi::Bind().Arg<Floats>().Attr<bool>("in_place").Ret<Floats>());

static ffi::Error reverse_bytes(ffi::AnyBuffer x, Result<ffi::AnyBuffer> y) {
    const auto *bytes = static_cast<const uint8_t *>(x.untyped_data());
    const size_t count = byte_count(static_cast<XLA_FFI_DataType>(x.element_type()), x.element_count());
    std::reverse_copy(bytes, bytes + count, static_cast<uint8_t *>(y->untyped_data()));
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(ReverseBytes, reverse_bytes, ffi::Ffi::Bind().Arg<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>());

static std::atomic<int> live_counters;
extern "C" int LiveCounters() { return live_counters; }

struct Counter {
    static inline ffi::TypeId id;
    explicit Counter(int32_t start) : next(start) { ++live_counters; }
    ~Counter() { --live_counters; }
    std::atomic<int32_t> next;
};
XLA_FFI_DECLARE_TYPE_ID_SYMBOL(CounterId) { return &Counter::id; }
XLA_FFI_DECLARE_TYPE_INFO_SYMBOL(CounterInfo) {
    static constexpr auto info = ffi::MakeTypeInfo<Counter>();
    return &info;
}

static ffi::ErrorOr<std::unique_ptr<Counter>> make_counter(int32_t start) {
    if (start < 0) return ffi::Unexpected(ffi::Error(ffi::ErrorCode::kOutOfRange, "the start is negative"));
    return std::make_unique<Counter>(start);
}
static ffi::Error count(Counter *counter, Result<Integers> y) {
    *y->typed_data() = counter->next++;
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(MakeCounter, make_counter, ffi::Ffi::BindInstantiate().Attr<int32_t>("start"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(Count, count, ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<Integers>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(CountForHost, count, ffi::Ffi::Bind().Ctx<ffi::UserData<Counter>>().Ret<Integers>());

// Each stage makes its state from that of the stage before.
static ffi::ErrorOr<std::unique_ptr<Counter>> follow(Counter *earlier) { return make_counter(10 * earlier->next++); }
XLA_FFI_DEFINE_HANDLER_SYMBOL(Prepare, follow, ffi::Ffi::BindPrepare().Ctx<ffi::State<Counter>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(Initialize, follow, ffi::Ffi::BindInitialize().Ctx<ffi::Prepared<Counter>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(CountLast, count, ffi::Ffi::Bind().Ctx<ffi::Initialized<Counter>>().Ret<Integers>());

static ffi::Error identify(ffi::RunId run, int32_t ordinal, ffi::ThreadPool pool, Result<Integers> y) {
    const int32_t facts[] = {static_cast<int32_t>(run.run_id), ordinal, static_cast<int32_t>(pool.num_threads())};
    std::memcpy(y->typed_data(), facts, sizeof facts);
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Identify, identify,
    ffi::Ffi::Bind().Ctx<ffi::RunId>().Ctx<ffi::DeviceOrdinal>().Ctx<ffi::ThreadPool>().Ret<Integers>());

static void slowly_square(const float *x, float *y) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    *y = *x * *x;
}

// Has a task for each element, and blocks until they are done.
static ffi::Error square_and_wait(ffi::ThreadPool pool, Floats x, Result<Floats> y) {
    std::atomic<size_t> left = x.element_count();
    for (size_t i = 0; i < x.element_count(); ++i) {
        pool.Schedule([&, i] {
            slowly_square(x.typed_data() + i, y->typed_data() + i);
            --left;
        });
    }
    while (left) std::this_thread::yield();
    return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(SquareAndWait, square_and_wait,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<Floats>().Ret<Floats>());

// Has a task for each element, the last of which completes its future.
static ffi::Future square_in_tasks(ffi::ThreadPool pool, Floats x, Result<Floats> y) {
    ffi::CountDownPromise promise(x.element_count());
    ffi::Future future(promise);
    for (size_t i = 0; i < x.element_count(); ++i) {
        pool.Schedule([promise, from = x.typed_data() + i, to = y->typed_data() + i]() mutable {
            slowly_square(from, to);
            promise.CountDown();
        });
    }
    return future;
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(SquareInTasks, square_in_tasks,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<Floats>().Ret<Floats>());

static std::atomic<int> late_calls;
extern "C" int LateCalls() { return late_calls; }

// Finishes on a thread of its own, well after it has returned.
static ffi::Future add_position_later(Floats x, Result<Floats> y) {
    ffi::Promise promise;
    ffi::Future future(promise);
    ++late_calls;
    std::thread([=]() mutable {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        const ffi::Error error = x.typed_data()[0] < 0 ? ffi::Error(ffi::ErrorCode::kDataLoss, "it went wrong later")
                                                       : add_position(x, false, y);
        --late_calls;
        error.success() ? promise.SetAvailable() : promise.SetError(error);
    }).detach();
    return future;
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(AddPositionLater, add_position_later, ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());

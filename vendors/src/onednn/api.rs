//! The part of `dnnl.h` that is used, which is the same in every release of oneDNN 3.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use thunkrt::{Error, ErrorKind};

use crate::loading::{Shared, functions};

pub(super) type Raw = *mut c_void;
pub(super) type Dims = [i64; MOST_RANK];

pub(super) const MOST_RANK: usize = 12;
const UNIMPLEMENTED: c_int = 3;
const MAJOR_VERSION: c_int = 3;
const CPU_ENGINE: c_int = 1;

#[repr(C)]
struct Version {
    numbers: [c_int; 3],
    hash: *const c_char,
    cpu_runtime: c_uint,
}

/// A memory object, and the number of the part that it plays in a call.
#[repr(C)]
pub(super) struct Argument(pub c_int, pub Raw);

functions! {
    Functions, "dnnl_";
    fn status2str(c_int) -> *const c_char;
    fn engine_create(*mut Raw, c_int, usize) -> c_int;
    fn engine_destroy(Raw) -> c_int;
    fn stream_create(*mut Raw, Raw, c_uint) -> c_int;
    fn stream_wait(Raw) -> c_int;
    fn stream_destroy(Raw) -> c_int;
    fn memory_desc_create_with_strides(*mut Raw, c_int, &Dims, c_int, &Dims) -> c_int;
    fn memory_desc_create_with_tag(*mut Raw, c_int, &Dims, c_int, c_int) -> c_int;
    fn memory_desc_clone(*mut Raw, Raw) -> c_int;
    fn memory_desc_destroy(Raw) -> c_int;
    fn memory_create(*mut Raw, Raw, Raw, Raw) -> c_int;
    fn memory_set_data_handle(Raw, Raw) -> c_int;
    fn memory_destroy(Raw) -> c_int;
    fn post_ops_create(*mut Raw) -> c_int;
    fn post_ops_append_eltwise(Raw, c_int, f32, f32) -> c_int;
    fn post_ops_append_binary(Raw, c_int, Raw) -> c_int;
    fn post_ops_destroy(Raw) -> c_int;
    fn primitive_attr_create(*mut Raw) -> c_int;
    fn primitive_attr_set_scratchpad_mode(Raw, c_int) -> c_int;
    fn primitive_attr_set_fpmath_mode(Raw, c_int) -> c_int;
    fn primitive_attr_set_post_ops(Raw, Raw) -> c_int;
    fn primitive_attr_destroy(Raw) -> c_int;
    fn matmul_primitive_desc_create(*mut Raw, Raw, Raw, Raw, Raw, Raw, Raw) -> c_int;
    fn convolution_forward_primitive_desc_create(
        *mut Raw, Raw, c_int, c_int, Raw, Raw, Raw, Raw, &Dims, &Dims, &Dims, &Dims, Raw
    ) -> c_int;
    fn reorder_primitive_desc_create(*mut Raw, Raw, Raw, Raw, Raw, Raw) -> c_int;
    fn primitive_desc_query(Raw, c_int, c_int, Raw) -> c_int;
    fn primitive_desc_query_md(Raw, c_int, c_int) -> Raw;
    fn primitive_desc_destroy(Raw) -> c_int;
    fn primitive_create(*mut Raw, Raw) -> c_int;
    fn primitive_execute(Raw, Raw, c_int, *const Argument) -> c_int;
    fn primitive_destroy(Raw) -> c_int;
}

/// How a build of oneDNN is told the number of threads to use. The setting belongs to the calling thread.
#[derive(Clone, Copy)]
enum Threading {
    Sequential,
    OpenMp {
        get: unsafe extern "C" fn() -> c_int,
        set: unsafe extern "C" fn(c_int),
    },
    /// A stream that is given no pool runs on its caller.
    HostPool {
        get: unsafe extern "C" fn(&mut c_int) -> c_int,
        set: unsafe extern "C" fn(c_int) -> c_int,
    },
}

pub(super) struct Api {
    pub functions: Functions,
    pub version: [c_int; 3],
    pub engine: Raw,
    threading: Threading,
}

// SAFETY: oneDNN's engines may be used from any threads at once.
unsafe impl Send for Api {}
// SAFETY: likewise.
unsafe impl Sync for Api {}

impl Api {
    /// # Safety
    ///
    /// As for [`super::OneDnn::load`].
    pub(super) unsafe fn load(path: &OsStr) -> Result<Self, Error> {
        let advice = "Install conda-forge's `onednn`, and give the path of its `lib/libdnnl.so.3`";
        // SAFETY: the caller vouches for the file. Every release has `dnnl_version`, whose result lives as long as the
        // library, and the other functions are looked up only once the version is known to have these types.
        unsafe {
            let shared = Shared::open("oneDNN", path, advice)?;
            let &Version { numbers: version @ [major, minor, patch], cpu_runtime, .. } =
                shared.function::<unsafe extern "C" fn() -> &'static Version>("dnnl_version")?();
            if major != MAJOR_VERSION {
                let why = format!("it is version {major}.{minor}.{patch}, and not {MAJOR_VERSION}.x. {advice}");
                return Err(shared.refusal(why));
            }
            let threading = match cpu_runtime {
                1 => Threading::Sequential,
                2 => Threading::OpenMp {
                    get: shared.function("omp_get_max_threads")?,
                    set: shared.function("omp_set_num_threads")?,
                },
                8 => Threading::HostPool {
                    get: shared.function("dnnl_threadpool_interop_get_max_concurrency")?,
                    set: shared.function("dnnl_threadpool_interop_set_max_concurrency")?,
                },
                _ => return Err(shared.refusal("it would start threads: use a sequential, OpenMP or threadpool build")),
            };
            let (functions, mut engine) = (Functions::find(&shared)?, null_mut());
            match (functions.engine_create)(&mut engine, CPU_ENGINE, 0) {
                0 => Ok(Self { functions, version, engine, threading }),
                status => Err(shared.refusal(format_args!("it has no engine for this CPU (status {status})"))),
            }
        }
    }

    /// Whatever oneDNN plans or runs within `work` is for this thread alone. Other users of OpenMP keep their setting.
    pub(super) fn on_this_thread<R>(&self, work: impl FnOnce() -> R) -> R {
        // SAFETY: these functions only read and write a number that belongs to this thread.
        let exchange = |threads: c_int| unsafe {
            let mut before = 1;
            match self.threading {
                Threading::Sequential => {}
                Threading::OpenMp { get, set } => {
                    before = get();
                    set(threads);
                }
                Threading::HostPool { get, set } => {
                    get(&mut before);
                    set(threads);
                }
            }
            before
        };
        let before = exchange(1);
        let result = work();
        exchange(before);
        result
    }

    pub(super) fn check(&self, status: c_int) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        let why = unsafe { CStr::from_ptr((self.functions.status2str)(status)) }.to_string_lossy();
        let kind = match status {
            1 => ErrorKind::Memory,
            UNIMPLEMENTED => ErrorKind::Unavailable,
            _ => ErrorKind::Thunk,
        };
        Err(Error::new(kind, format!("oneDNN failed: {why}")))
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        // SAFETY: every object of the engine holds this, so none is left.
        unsafe { (self.functions.engine_destroy)(self.engine) };
    }
}

/// Owns one of oneDNN's objects.
pub(super) struct Object {
    pub api: Arc<Api>,
    pub raw: Raw,
    destroy: unsafe extern "C" fn(Raw) -> c_int,
}

// SAFETY: no object belongs to a thread, since no primitive uses the library's own scratch space.
unsafe impl Send for Object {}
// SAFETY: objects may be read from several threads, and each use of `raw` that changes one is unsafe and says why it is alone.
unsafe impl Sync for Object {}

impl Object {
    /// # Safety
    ///
    /// Where `create` succeeds, it has stored a new object that `destroy` frees.
    pub(super) unsafe fn new(
        api: &Arc<Api>,
        destroy: unsafe extern "C" fn(Raw) -> c_int,
        create: impl FnOnce(*mut Raw) -> c_int,
    ) -> Result<Self, Error> {
        let mut raw = null_mut();
        api.check(create(&mut raw)).map(|()| Self { api: api.clone(), raw, destroy })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: this is the object's only owner.
        unsafe { (self.destroy)(self.raw) };
    }
}

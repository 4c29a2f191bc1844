//! Defines `XLA_FFI_GetApi` for the libraries that register their own handlers.
//!
//! They expect to find it among the global symbols of the process. A function of ours is not there: an executable does
//! not export its symbols, and Python keeps those of its modules private. So we make a shared object in memory that has
//! no code, and whose one symbol is the address of our function.

use std::fs::File;
use std::io::{self, Write};
use std::mem::offset_of;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::PathBuf;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use super::abi::Api;
use super::api::API;

pub(super) const NAME: &str = "XLA_FFI_GetApi";

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_STRSZ: usize = 10;
const DT_SYMENT: usize = 11;
const SHN_ABS: u16 = 0xfff1;
/// `STB_GLOBAL` and `STT_FUNC`.
const GLOBAL_FUNCTION: u8 = 0x12;

/// The whole file. It has no padding.
#[repr(C)]
struct Object {
    header: Elf64_Ehdr,
    segments: [Elf64_Phdr; 3],
    dynamic: [[usize; 2]; 6],
    symbols: [Elf64_Sym; 2],
    /// One bucket, whose chain is the second symbol.
    hash: [u32; 6],
    names: [u8; 16],
}

extern "C" fn get_api() -> *const Api {
    &API
}

fn object() -> Object {
    let segment = |p_type, start: usize, len: usize| {
        let (start, len, p_flags) = (start as u64, len as u64, libc::PF_R | libc::PF_W);
        let (p_offset, p_vaddr, p_paddr) = (start, start, start);
        Elf64_Phdr { p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz: len, p_memsz: len, p_align: 0 }
    };
    let dynamic = [
        [DT_HASH, offset_of!(Object, hash)],
        [DT_STRTAB, offset_of!(Object, names)],
        [DT_SYMTAB, offset_of!(Object, symbols)],
        [DT_STRSZ, NAME.len() + 2],
        [DT_SYMENT, size_of::<Elf64_Sym>()],
        [0, 0],
    ];
    let mut names = [0; 16];
    names[1..=NAME.len()].copy_from_slice(NAME.as_bytes());
    let nothing = Elf64_Sym { st_name: 0, st_info: 0, st_other: 0, st_shndx: 0, st_value: 0, st_size: 0 };
    let st_value = get_api as *const () as u64;
    Object {
        header: Elf64_Ehdr {
            e_ident: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
            e_type: libc::ET_DYN,
            e_machine: if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 },
            e_version: libc::EV_CURRENT,
            e_entry: 0,
            e_phoff: offset_of!(Object, segments) as u64,
            e_shoff: 0,
            e_flags: 0,
            e_ehsize: size_of::<Elf64_Ehdr>() as u16,
            e_phentsize: size_of::<Elf64_Phdr>() as u16,
            e_phnum: 3,
            e_shentsize: 0,
            e_shnum: 0,
            e_shstrndx: 0,
        },
        segments: [
            // Older loaders want a multiple of the size of a page, and none is larger.
            Elf64_Phdr { p_align: 1 << 16, ..segment(libc::PT_LOAD, 0, size_of::<Object>()) },
            segment(libc::PT_DYNAMIC, offset_of!(Object, dynamic), size_of_val(&dynamic)),
            // Without this, the loader would make every stack executable.
            segment(libc::PT_GNU_STACK, 0, 0),
        ],
        dynamic,
        symbols: [nothing, Elf64_Sym { st_name: 1, st_info: GLOBAL_FUNCTION, st_shndx: SHN_ABS, st_value, ..nothing }],
        hash: [1, 2, 1, 0, 0, 0],
        names,
    }
}

/// The path of a library that defines the symbol. Its file stays open, so that no other library can get the same path.
pub(super) fn definition() -> io::Result<PathBuf> {
    // SAFETY: the name is terminated. The system is called directly, so that an older C library can still link this.
    let mut file = match unsafe { libc::syscall(libc::SYS_memfd_create, c"ffi".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => return Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and ours alone.
        descriptor => unsafe { File::from_raw_fd(descriptor as libc::c_int) },
    };
    // SAFETY: an object consists of integers, with no padding between them.
    file.write_all(&unsafe { std::mem::transmute::<Object, [u8; size_of::<Object>()]>(object()) })?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
}

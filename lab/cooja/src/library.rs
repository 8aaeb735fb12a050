//! The functions and variables that a Cooja mote exports.
//!
//! The mote's code runs only inside [`MoteLibrary::load`], [`MoteLibrary::initialise`] and [`MoteLibrary::run_tick`], on
//! the calling thread. Like any program that a user asks the lab to run, it is trusted to do what its interface says.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::memory::MoteMemory;

/// The flag with which `dladdr1` returns the entry of the symbol table.
const RTLD_DL_SYMENT: c_int = 1;
#[cfg(target_pointer_width = "64")]
type SymbolEntry = libc::Elf64_Sym;
#[cfg(target_pointer_width = "32")]
type SymbolEntry = libc::Elf32_Sym;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("it cannot be loaded: {}", std::error::Error::source(.0).unwrap_or(.0))]
    Open(libloading::Error),
    #[error("it has no symbol `{0}`; expected a mote of Contiki-NG 4.9 or later, built for the target `cooja`")]
    MissingSymbol(&'static str),
    #[error("its variable `{name}` has {observed} bytes; expected {expected}, aligned to that size")]
    WrongSize { name: &'static str, observed: usize, expected: usize },
}

/// The types for which every bit pattern is a valid value.
pub(crate) trait Integer: Copy {}
impl Integer for u8 {}
impl Integer for i32 {}
impl Integer for u64 {}

/// An integer in the mote's memory.
pub(crate) struct Variable<T>(NonNull<T>);

impl<T: Integer> Variable<T> {
    pub fn get(&self) -> T {
        // SAFETY: `find_variable` checked the size and the alignment, and the library is never unloaded. The type is
        // not `Send`, so the mote does not run during the access.
        unsafe { self.0.read_volatile() }
    }

    pub fn set(&self, value: T) {
        // SAFETY: As in `get`. The interface declares no `const` variable, and no reference to the memory exists.
        unsafe { self.0.write_volatile(value) }
    }
}

/// A byte array in the mote's memory, and the variable that holds the length of its content.
pub(crate) struct Buffer {
    bytes: NonNull<[u8]>,
    pub length: Variable<i32>,
}

impl Buffer {
    /// Appends the content to `output`. A length outside the array is clamped.
    pub fn read_into(&self, output: &mut Vec<u8>) {
        // SAFETY: The symbol table gives the array's size, and the library is never unloaded. The reference ends
        // before the mote runs again.
        let bytes = unsafe { self.bytes.as_ref() };
        output.extend(bytes.iter().take(self.length.get().try_into().unwrap_or(0)));
    }

    /// Replaces the content. Does nothing if `content` does not fit.
    pub fn write(&mut self, content: &[u8]) {
        // SAFETY: As in `read_into`. No other reference exists, because each method drops its own before it returns.
        let bytes = unsafe { self.bytes.as_mut() };
        if let Some(prefix) = bytes.get_mut(..content.len()) {
            prefix.copy_from_slice(content);
            self.length.set(content.len() as i32);
        }
    }
}

pub(crate) struct MoteLibrary {
    pub memory: MoteMemory,
    library: &'static Library,
    initialise: unsafe extern "C" fn() -> c_int,
    tick: unsafe extern "C" fn(),
}

impl MoteLibrary {
    /// `path` must contain a slash, so that the loader does not search for it.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        // SAFETY: The library's constructors only register its tick actions. Lazy binding would overflow the mote's
        // small stacks, hence `RTLD_NOW`.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(LoadError::Open)?;
        let library = Box::leak(Box::new(library));
        let (initialise, tick) = (find_symbol(library, "cooja_init")?, find_symbol(library, "cooja_tick")?);
        let memory = MoteMemory::locate(find_symbol(library, "cooja_tick")?);
        Ok(Self { library, initialise, tick, memory })
    }

    /// Returns the mote's status, which is 0 on success.
    pub fn initialise(&mut self) -> i32 {
        // SAFETY: Contiki-NG declares `int cooja_init(void)`, and the library is never unloaded.
        unsafe { (self.initialise)() }
    }

    /// Runs the mote until it yields. Call [`Self::initialise`] first.
    pub fn run_tick(&mut self) {
        // SAFETY: Contiki-NG declares `void cooja_tick(void)`. It switches to its coroutines and back before it
        // returns, and no Rust reference to its memory is alive.
        unsafe { (self.tick)() }
    }

    pub fn find_variable<T: Integer>(&self, name: &'static str) -> Result<Variable<T>, LoadError> {
        let (bytes, expected) = (self.find_bytes(name)?, size_of::<T>());
        let is_valid = bytes.len() == expected && bytes.cast::<T>().is_aligned();
        is_valid.then(|| Variable(bytes.cast())).ok_or(LoadError::WrongSize { name, observed: bytes.len(), expected })
    }

    pub fn find_buffer(&self, name: &'static str, length_name: &'static str) -> Result<Buffer, LoadError> {
        Ok(Buffer { bytes: self.find_bytes(name)?, length: self.find_variable(length_name)? })
    }

    /// Returns the memory of the variable `name`, with the size that the symbol table gives.
    fn find_bytes(&self, name: &'static str) -> Result<NonNull<[u8]>, LoadError> {
        let address: *mut c_void = find_symbol(self.library, name)?;
        let (mut info, mut entry) = (std::mem::MaybeUninit::uninit(), ptr::null_mut());
        // SAFETY: Both output pointers are valid for writes, and `address` is only looked up.
        let status = unsafe { libc::dladdr1(address, info.as_mut_ptr(), &raw mut entry, RTLD_DL_SYMENT) };
        // SAFETY: `entry` is null, or points into the symbol table of a library that is never unloaded.
        let entry = unsafe { entry.cast::<SymbolEntry>().as_ref() }.filter(|_| status != 0);
        let (start, entry) = NonNull::new(address.cast()).zip(entry).ok_or(LoadError::MissingSymbol(name))?;
        Ok(NonNull::slice_from_raw_parts(start, entry.st_size as usize))
    }
}

/// `T` must be a raw pointer, or a pointer to an `unsafe` function.
fn find_symbol<T: Copy>(library: &'static Library, name: &'static str) -> Result<T, LoadError> {
    // SAFETY: The result is only an address. Each use of it is `unsafe`, and has its own argument.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).or(Err(LoadError::MissingSymbol(name)))
}

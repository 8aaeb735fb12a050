//! The state of a mote: the writable memory of its library, and libc's random generator. Cooja also swaps only that
//! memory between motes.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::{self, NonNull};

use libc::{PF_W, PT_GNU_RELRO, PT_LOAD, dl_phdr_info};

/// The size of glibc's default generator, so that the mote draws the same numbers as with that one.
type RandomState = [u32; 32];

unsafe extern "C" {
    fn initstate(seed: c_uint, state: *mut c_char, size: usize) -> *mut c_char;
    fn setstate(state: *mut c_char) -> *mut c_char;
}

const CHUNK_BYTES: usize = 2048;

/// Most of a mote's memory is empty tables. While nothing writes to them, they share one page, which is fast to read.
#[derive(Default)]
pub(crate) struct Snapshot {
    is_chunk_zero: Vec<bool>,
    /// The other chunks.
    bytes: Vec<u8>,
}

pub(crate) struct MoteMemory {
    /// The last region is `random_state`.
    regions: Vec<NonNull<[u8]>>,
    random_state: *mut c_char,
    /// glibc's own state, which is active while `random_state` is copied.
    default_random_state: *mut c_char,
}

struct RegionSearch {
    address: usize,
    regions: Vec<NonNull<[u8]>>,
}

/// Stores the writable regions of the object that `info` describes, if it contains the address that is searched for.
unsafe extern "C" fn visit_object(info: *mut dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: `dl_iterate_phdr` passes a valid description.
    let info = unsafe { &*info };
    // SAFETY: `locate` passes its own `RegionSearch`, and does not use it meanwhile.
    let search = unsafe { &mut *search.cast::<RegionSearch>() };
    // SAFETY: The object has `dlpi_phnum` program headers at `dlpi_phdr`.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let list_segments = |kind: u32, flags: u32| {
        headers.iter().filter(move |header| header.p_type == kind && header.p_flags & flags == flags).map(|header| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        })
    };
    if list_segments(PT_LOAD, 0).any(|segment| segment.contains(&search.address)) {
        // The start of a writable segment becomes read-only after relocation.
        let read_only = list_segments(PT_GNU_RELRO, 0).next().unwrap_or_default();
        search.regions.extend(list_segments(PT_LOAD, PF_W).filter_map(|segment| {
            let start = if read_only.contains(&segment.start) { read_only.end } else { segment.start };
            Some(NonNull::slice_from_raw_parts(
                NonNull::new(ptr::with_exposed_provenance_mut(start))?,
                segment.end.checked_sub(start)?,
            ))
        }));
    }
    0
}

impl MoteMemory {
    /// `address` is in a library that is never unloaded.
    pub fn locate(address: *const c_void) -> Self {
        let mut search = RegionSearch { address: address.addr(), regions: Vec::new() };
        // SAFETY: `visit_object` expects a `RegionSearch`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut search).cast()) };
        let state = NonNull::from(Box::leak(Box::<RandomState>::default()));
        search.regions.push(NonNull::slice_from_raw_parts(state.cast(), size_of::<RandomState>()));
        let random_state = state.as_ptr().cast();
        // SAFETY: The buffer has that size, is aligned for integers, and is never freed.
        let default_random_state = unsafe { initstate(1, random_state, size_of::<RandomState>()) };
        Self { regions: search.regions, random_state, default_random_state }
    }

    /// Calls `visit` with each region. glibc stores the position of its generator only when it switches to another.
    pub fn visit_regions(&mut self, mut visit: impl FnMut(&mut [u8])) {
        // SAFETY: `initstate` returned this state.
        unsafe { setstate(self.default_random_state) };
        for region in &mut self.regions {
            // SAFETY: The region is writable and is never unmapped. The mote does not run, and `Variable` and
            // `Buffer` hold no references between their calls.
            visit(unsafe { region.as_mut() });
        }
        // SAFETY: `initstate` initialised the buffer, and callers only restore an earlier content of it.
        unsafe { setstate(self.random_state) };
    }

    pub fn save_into(&mut self, snapshot: &mut Snapshot) {
        snapshot.bytes.clear();
        snapshot.is_chunk_zero.clear();
        self.visit_regions(|region| {
            for chunk in region.chunks(CHUNK_BYTES) {
                if !*snapshot.is_chunk_zero.push_mut(is_zero(chunk)) {
                    snapshot.bytes.extend_from_slice(chunk);
                }
            }
        });
    }

    /// `snapshot` comes from [`Self::save_into`]. Both calls are between ticks, when the mote's coroutines are suspended
    /// and their stacks are in its memory.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        let (mut bytes, mut zero_flags) = (snapshot.bytes.as_slice(), snapshot.is_chunk_zero.iter());
        self.visit_regions(|region| {
            for (chunk, was_zero) in region.chunks_mut(CHUNK_BYTES).zip(&mut zero_flags) {
                if !was_zero && let Some(saved) = bytes.split_off(..chunk.len()) {
                    chunk.copy_from_slice(saved);
                } else if !is_zero(chunk) {
                    chunk.fill(0);
                }
            }
        });
    }
}

fn is_zero(chunk: &[u8]) -> bool {
    static ZEROS: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];
    ZEROS.starts_with(chunk)
}

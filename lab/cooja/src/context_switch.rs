//! A `swapcontext` without system calls.
//!
//! A tick switches between coroutines up to four times, and glibc's function sets the signal mask each time. That takes
//! several times as long as the mote's own code. A mote changes neither that mask nor the floating-point mode.

use std::arch::naked_asm;
use std::ffi::c_int;
use std::mem::offset_of;

use libc::{REG_R12, REG_RBP, REG_RBX, REG_RIP, REG_RSP, greg_t, ucontext_t};

use crate::memory::MoteMemory;

const fn compute_register_offset(register: c_int) -> usize {
    offset_of!(ucontext_t, uc_mcontext.gregs) + register as usize * size_of::<greg_t>()
}

/// # Safety
///
/// As for `swapcontext`. It saves and loads the callee-saved registers of the System V ABI in the fields that glibc
/// uses, so `next` can also come from `makecontext`, for a function without arguments.
#[unsafe(naked)]
unsafe extern "C" fn swap_context(current: *mut ucontext_t, next: *const ucontext_t) -> c_int {
    naked_asm!(
        "pop qword ptr [rdi + {rip}]",
        "mov [rdi + {rsp}], rsp",
        "mov [rdi + {rbx}], rbx",
        "mov [rdi + {rbp}], rbp",
        "mov [rdi + {r12}], r12",
        "mov [rdi + {r12} + 8], r13",
        "mov [rdi + {r12} + 16], r14",
        "mov [rdi + {r12} + 24], r15",
        "mov rsp, [rsi + {rsp}]",
        "mov rbx, [rsi + {rbx}]",
        "mov rbp, [rsi + {rbp}]",
        "mov r12, [rsi + {r12}]",
        "mov r13, [rsi + {r12} + 8]",
        "mov r14, [rsi + {r12} + 16]",
        "mov r15, [rsi + {r12} + 24]",
        "xor eax, eax",
        "jmp [rsi + {rip}]",
        rip = const compute_register_offset(REG_RIP),
        rsp = const compute_register_offset(REG_RSP),
        rbx = const compute_register_offset(REG_RBX),
        rbp = const compute_register_offset(REG_RBP),
        r12 = const compute_register_offset(REG_R12),
    )
}

/// Redirects the mote's calls, before it first runs. If its table of imports is read-only, it keeps glibc's function.
pub(crate) fn replace_swapcontext(memory: &mut MoteMemory) {
    let [original, replacement] = [libc::swapcontext, swap_context].map(|function| (function as usize).to_ne_bytes());
    memory.visit_regions(|region| {
        region.as_chunks_mut().0.iter_mut().filter(|word| **word == original).for_each(|word| *word = replacement);
    });
}

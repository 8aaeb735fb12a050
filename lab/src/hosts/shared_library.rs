//! Checks that a file is a shared library for this machine. The dynamic loader reports most mismatches as "not found".

use std::fs::File;
use std::io;
use std::path::Path;

use elf::ElfStream;
use elf::abi::{ET_DYN, STB_GLOBAL};
use elf::endian::AnyEndian;
use elf::file::FileHeader;
use elf::to_str::e_machine_to_human_str;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LibraryError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not an ELF file, or it is damaged; expected a shared library")]
    NotElf(#[from] elf::ParseError),
    #[error("it is built for {observed}; expected {expected}, as a simulation build for this machine")]
    Architecture { observed: String, expected: String },
    #[error("it is a program or an object file; expected a shared library")]
    NotShared,
    #[error("it has neither the symbol `initoos_openwsn` nor `PyInit_openmote`; expected OpenWSN's Python module")]
    NotOpenwsn,
}

fn describe_architecture(header: &FileHeader<AnyEndian>) -> String {
    format!("{} ({:?})", e_machine_to_human_str(header.e_machine).unwrap_or("an unknown processor"), header.class)
}

#[derive(Default)]
pub(super) struct Symbols {
    pub exported: Vec<String>,
    /// Without the weak symbols, which the compiler's startup code refers to.
    pub imported: Vec<String>,
}

pub(super) fn read_symbols(path: &Path) -> Result<Symbols, LibraryError> {
    let open = |path: &Path| Ok::<_, LibraryError>(ElfStream::<AnyEndian, _>::open_stream(File::open(path)?)?);
    let mut library = open(path)?;
    let [observed, expected] = [&library.ehdr, &open(Path::new("/proc/self/exe"))?.ehdr].map(describe_architecture);
    if observed != expected {
        return Err(LibraryError::Architecture { observed, expected });
    }
    let is_shared = library.ehdr.e_type == ET_DYN;
    let (symbols, names) = library.dynamic_symbol_table()?.filter(|_| is_shared).ok_or(LibraryError::NotShared)?;
    let mut result = Symbols::default();
    for symbol in symbols.iter().filter(|symbol| symbol.st_bind() == STB_GLOBAL) {
        let list = if symbol.is_undefined() { &mut result.imported } else { &mut result.exported };
        list.push(names.get(symbol.st_name as usize)?.to_owned());
    }
    Ok(result)
}

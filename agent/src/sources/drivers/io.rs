//! I/O functions that several drivers use.

use std::io::{Error, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};

use crate::error::InputError;

pub(super) fn is_transient_error(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

/// Returns the distinct socket addresses of `address`, with IPv4 first.
pub(super) fn resolve_address(address: &str) -> Result<Vec<SocketAddr>, InputError> {
    let mut socket_addresses: Vec<_> = address.to_socket_addrs().map_err(InputError::InvalidAddress)?.collect();
    socket_addresses.sort();
    socket_addresses.dedup();
    Ok(socket_addresses)
}

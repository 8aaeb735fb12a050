//! Opens non-blocking UDP sockets with a large receive buffer.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use socket2::{Domain, Socket, Type};

/// In descending order. Linux caps a size at `net.core.rmem_max`, but macOS and the BSDs reject a size above their limit.
const RECEIVE_BUFFER_SIZES: [usize; 5] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 256 << 10];

/// Opens a socket for each of `addresses`.
///
/// A host may lack IPv6, so this fails only if a port is in use or if no socket can be opened.
pub(super) fn open_sockets(
    addresses: Vec<SocketAddr>,
    open: impl Fn(SocketAddr) -> io::Result<UdpSocket>,
) -> io::Result<Vec<UdpSocket>> {
    let (mut sockets, mut last_error) = (Vec::new(), None);
    for address in addresses {
        match open(address) {
            Ok(socket) => sockets.push(socket),
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            Err(error) => last_error = Some(error),
        }
    }
    match last_error {
        Some(error) if sockets.is_empty() => Err(error),
        _ => Ok(sockets),
    }
}

pub(super) fn bind_socket(address: SocketAddr) -> io::Result<UdpSocket> {
    bind_socket_with(address, Socket::set_recv_buffer_size)
}

fn bind_socket_with(
    address: SocketAddr,
    set_buffer_size: impl Fn(&Socket, usize) -> io::Result<()>,
) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if !RECEIVE_BUFFER_SIZES.into_iter().any(|size| set_buffer_size(&socket, size).is_ok()) {
        tracing::warn!("cannot enlarge the receive buffer of UDP {address}; a burst of frames may overflow it");
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(UdpSocket::from_std(socket.into()))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_rejected_buffer_size_falls_back_to_a_smaller_size_or_to_the_default() {
        for (size_limit, expected_size) in [(usize::MAX, Some(4 << 20)), (1_900_000, Some(1 << 20)), (0, None)] {
            let accepted_size = Cell::new(None);
            let socket = bind_socket_with(([127, 0, 0, 1], 0).into(), |_, size| {
                if size > size_limit {
                    return Err(ErrorKind::OutOfMemory.into());
                }
                accepted_size.set(Some(size));
                Ok(())
            });
            assert_ne!(socket.unwrap().local_addr().unwrap().port(), 0);
            assert_eq!(accepted_size.get(), expected_size);
        }
    }
}

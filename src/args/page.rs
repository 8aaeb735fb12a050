//! The flag that sets the address of the live page.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, anyhow};
use manager::SharedSession;
use manager::http::{CommandRequest, Server};
use tokio::sync::mpsc;

const COMMAND_QUEUE_CAPACITY: usize = 16;

#[derive(clap::Args)]
pub struct PageArgs {
    /// The address of the page: a port on loopback, or HOST:PORT [default: a free port on loopback]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen_address)]
    listen: Option<SocketAddr>,
}

impl PageArgs {
    /// Opens the port and prints the page's URL. The receiver yields the commands that are sent from the page.
    pub fn bind_server(&self, session: SharedSession) -> anyhow::Result<(Server, mpsc::Receiver<CommandRequest>)> {
        let (sender, receiver) = mpsc::channel(COMMAND_QUEUE_CAPACITY);
        let server = Server::bind(self.listen, session, sender)?;
        anstream::eprintln!("page: {}", server.url());
        if self.listen.is_some_and(|address| !address.ip().is_loopback()) {
            anstream::eprintln!("warning: the page uses plain HTTP, so others on the network can read its token");
        }
        Ok((server, receiver))
    }
}

fn parse_listen_address(text: &str) -> anyhow::Result<SocketAddr> {
    const HINT: &str = "expected a port, such as 8080, or a host and a port, such as 127.0.0.1:8080";
    if let Ok(port) = text.trim().trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    text.trim().to_socket_addrs().map_err(|error| anyhow!("{error}; {HINT}"))?.next().context(HINT)
}

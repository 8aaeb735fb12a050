//! A lab node that uses smoltcp, over ZEP in real time or over the node protocol in virtual time. It replies to pings,
//! and has one console command:
//!
//! ```text
//! ping ADDRESS [BYTES] [COUNT]
//! ```

mod real_time;
mod stack;
mod virtual_time;

use std::error::Error;
use std::{env, io};

const CHANNEL: u16 = 26;

fn main() -> Result<(), Box<dyn Error>> {
    match env::var("LAB_ZEP") {
        Ok(lab_address) => real_time::run_node(&lab_address),
        Err(_) => Ok(node_protocol::serve_node(io::stdin().lock(), io::stdout(), virtual_time::CsmaNode::new)?),
    }
}

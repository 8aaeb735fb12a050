//! The node's side of the protocol.

use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, Write};

use crate::text::parse_event;
use crate::{Boot, Node, Reply, VERSION};

/// Runs the node that `create_node` returns, until `input` ends. The lab reports an error of `create_node` to its user.
pub fn serve_node<N: Node, E: Display>(
    mut input: impl BufRead,
    output: impl Write,
    create_node: impl FnOnce(Boot) -> Result<N, E>,
) -> io::Result<()> {
    let (mut output, mut line, mut reply) = (BufWriter::new(output), String::new(), Reply::default());
    input.read_line(&mut line)?;
    let mut node = match create_node(line.parse().map_err(io::Error::other)?) {
        Ok(node) => node,
        Err(error) => return writeln!(output, "error {error}").and_then(|()| output.flush()),
    };
    writeln!(output, "ready {VERSION}{}", if node.can_roll_back() { " rollback" } else { "" })?;
    loop {
        output.flush()?;
        line.clear();
        if input.read_line(&mut line)? == 0 {
            return Ok(());
        }
        let event;
        (reply.time, event) = parse_event(&line).map_err(io::Error::other)?;
        reply.actions.clear();
        node.handle_event(&event, &mut reply);
        reply.write_lines(&mut output)?;
    }
}

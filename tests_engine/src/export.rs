//! The capture for Wireshark: each frame with its inferred ASN, and its findings as packet comments.

use std::collections::VecDeque;
use std::io::{self, Write};

use dissector::{Output, Packet};
use frame::{Frame, PcapngWriter};

use crate::test_cases::Runner;
use crate::{Evaluator, Input, ResolvedEvent, Settings};

/// A rule may record a finding after its frame, so this many frames are buffered to receive comments.
const MAX_PENDING_FRAMES: usize = 4096;

/// Evaluates all packets, and writes those that `filter` accepts as pcapng.
pub struct PcapngExporter<W: Write, F> {
    evaluator: Evaluator,
    writer: PcapngWriter<W>,
    filter: F,
    pending: VecDeque<(Frame, Vec<String>)>,
}

impl<W: Write, F: Fn(&Packet) -> bool> PcapngExporter<W, F> {
    pub fn new(settings: &Settings, filter: F, destination: W) -> io::Result<Self> {
        let evaluator = Evaluator::new(settings, Runner::default());
        Ok(Self { evaluator, writer: PcapngWriter::new(destination)?, filter, pending: VecDeque::new() })
    }

    pub fn push(&mut self, output: Output) -> io::Result<()> {
        self.evaluator.handle_input(Input::Output(&output));
        if let Output::Packet(packet) = output
            && (self.filter)(&packet)
        {
            self.pending.push_back((dissector::export_frame(&packet), Vec::new()));
        }
        self.add_finding_comments();
        self.write_pending(MAX_PENDING_FRAMES)
    }

    pub fn export_all(mut self, outputs: impl IntoIterator<Item = Output>) -> io::Result<()> {
        outputs.into_iter().try_for_each(|output| self.push(output))?;
        self.finish()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.evaluator.handle_input(Input::Finish);
        self.add_finding_comments();
        self.write_pending(0)?;
        self.writer.flush()
    }

    fn write_pending(&mut self, retained_count: usize) -> io::Result<()> {
        let mut ready = self.pending.drain(..self.pending.len().saturating_sub(retained_count));
        ready.try_for_each(|(frame, comments)| self.writer.write(&frame, &comments))
    }

    fn add_finding_comments(&mut self) {
        for event in self.evaluator.finding_store().new_events() {
            // The frames of a capture with several interfaces are not in the order of their numbers.
            let Some((_, comments)) = self.pending.iter_mut().rfind(|(frame, _)| frame.number == event.frame) else {
                continue;
            };
            let resolved = self.evaluator.resolve_event(event).filter(|resolved| resolved.verdict.is_violation());
            let Some(ResolvedEvent { subject, verdict, is_waived, group }) = resolved else { continue };
            let (rule, waived) = (event.rule, if is_waived { ", waived" } else { "" });
            // The group's message describes only its first frame.
            let detail = if event.is_first { group.first.format_message() } else { rule.summary.to_owned() };
            comments.push(format!("{verdict}{waived}: {subject} violates {} ({}): {detail}", rule.id, rule.clause));
        }
    }
}

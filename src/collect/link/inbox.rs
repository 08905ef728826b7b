//! What a child has written: replies, each given to the call that waits for it, and complaints.

use std::collections::HashMap;
use std::sync::mpsc;

use crate::collect::protocol::{Failure, HELLO, LONGEST_LINE, Reply, too_long};
use crate::collect::{NoReply, shortage};
use crate::model::VERSION;
use crate::model::room::HostLimit;

/// The hello is delivered as the reply to this id, and so is a shell's request for the binary.
pub const HELLO_ID: u64 = 0;
/// What a shell prints once it is ready for the binary.
pub const AWAITS_BINARY: &str = "fabvet-awaits-binary";
/// What a shell prints first, before the id of its kernel.
pub const KERNEL: &str = "fabvet-kernel=";
const COMPLAINT_KEPT: usize = 400;

pub type Replies = mpsc::Receiver<Result<Reply, NoReply>>;

#[derive(Default)]
pub struct Inbox {
    pub last_id: u64,
    waiting: HashMap<u64, mpsc::Sender<Result<Reply, NoReply>>>,
    /// No reply can come.
    is_closed: bool,
    /// Without one, the reason for closing must be sought in the child's status.
    pub failure: Option<NoReply>,
    unfinished_line: Vec<u8>,
    pub is_greeted: bool,
    /// A shell has answered from another host, so what is short from then on is short there.
    is_elsewhere: bool,
    /// The end of its standard error.
    complaint: Vec<u8>,
    /// What the launcher has said that it lacks.
    lack: Option<(HostLimit, String)>,
    /// The agent runs on this host, and could not do a piece of work for want of room.
    pub exhausted: Option<NoReply>,
    /// What the debug log calls the agent.
    pub name: String,
}

impl Inbox {
    pub fn expect(&mut self, id: u64) -> Replies {
        let (replied, reply) = mpsc::channel();
        if !self.is_closed {
            self.waiting.insert(id, replied);
        }
        reply
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.waiting.clear();
    }

    pub fn fail(&mut self, reason: NoReply) {
        if !self.is_closed {
            self.failure = Some(reason);
        }
        self.close();
    }

    pub fn complaint(&self) -> String {
        String::from_utf8_lossy(&self.complaint).into_owned()
    }

    /// Why no agent started, if this host is the reason.
    pub fn lack_of_this_host(&self) -> Option<NoReply> {
        let (limit, cause) = self.lack.clone().filter(|_| !self.is_elsewhere)?;
        Some(NoReply::ThisHost { limit, cause })
    }

    pub fn take_errors(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        self.complaint.extend(bytes);
        // The cause can be followed by more than is kept, such as a stack trace.
        if !self.is_greeted {
            for line in self.complaint().lines() {
                if let Some(limit) = shortage::of_line(line) {
                    self.lack = Some((limit, line.trim().chars().take(COMPLAINT_KEPT).collect()));
                }
            }
        }
        self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_KEPT));
    }

    pub fn take_output(&mut self, bytes: &[u8]) -> Result<(), NoReply> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(piece);
            if self.unfinished_line.len() as u64 >= LONGEST_LINE {
                self.unfinished_line = Vec::new();
                return Err(NoReply::stream(too_long()));
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished_line);
                if self.is_greeted {
                    self.take_reply(&line);
                } else {
                    self.take_greeting(&String::from_utf8_lossy(&line))?;
                }
            }
        }
        Ok(())
    }

    fn take_greeting(&mut self, line: &str) -> Result<(), NoReply> {
        if let Some(hello) = line.find("fabvet-agent/").map(|start| line[start..].trim_end()) {
            if hello.strip_prefix(HELLO) != Some(VERSION) {
                return Err(NoReply::OtherVersion { hello: hello.chars().take(60).collect() });
            }
            self.is_greeted = true;
            self.deliver(HELLO_ID, Ok(Reply::Done));
        } else if line.trim_end().ends_with(AWAITS_BINARY) {
            self.deliver(HELLO_ID, Ok(Reply::Done));
        } else if let Some((_, kernel)) = line.split_once(KERNEL) {
            self.is_elsewhere = kernel.trim() != shortage::own_kernel();
        }
        Ok(())
    }

    /// Whatever is not a reply was printed by a shell or a library.
    fn take_reply(&mut self, line: &[u8]) {
        let Ok(text) = str::from_utf8(line) else { return };
        match serde_json::from_str::<(u64, Reply)>(text) {
            Ok((_, Reply::Logged(line))) => log::debug!("{}: {line}", self.name),
            Ok((id, Reply::Exhausted { kernel, limit, cause })) => {
                if kernel == shortage::own_kernel() {
                    let reason = NoReply::ThisHost { limit, cause };
                    self.exhausted = Some(reason.clone());
                    self.deliver(id, Err(reason));
                } else {
                    self.deliver(id, Ok(Reply::Failed(Failure::local(cause))));
                }
            }
            Ok((id, reply)) => self.deliver(id, Ok(reply)),
            Err(_) => {}
        }
    }

    fn deliver(&mut self, id: u64, reply: Result<Reply, NoReply>) {
        if let Some(caller) = self.waiting.remove(&id) {
            let _ = caller.send(reply);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_reply(reply: &[u8]) -> Option<Result<Reply, NoReply>> {
        let mut inbox = Inbox::default();
        let replies = inbox.expect(1);
        let output = [format!("{HELLO}{VERSION}\n[1,").as_bytes(), reply, b"]\n"].concat();
        for piece in output.chunks(3) {
            inbox.take_output(piece).unwrap();
        }
        replies.try_recv().ok()
    }

    #[test]
    fn a_reply_that_is_not_utf_8_is_not_delivered() {
        let is_delivered = |reason: &[u8]| {
            first_reply(&[b"{\"Gpus\":[null,{\"unreadable\":\"", reason, b"\"}]}"].concat())
                .is_some()
        };
        assert!(is_delivered("gr\u{fc}n".as_bytes()));
        assert!(!is_delivered(b"gr\xfcn"));
    }

    #[test]
    fn an_agents_shortage_is_this_hosts_only_on_this_kernel() {
        for (kernel, is_ours) in [(shortage::own_kernel(), true), ("another", false)] {
            let reply = Reply::Exhausted {
                kernel: kernel.into(),
                limit: HostLimit::Processes,
                cause: "no thread".into(),
            };
            let reply = first_reply(&serde_json::to_vec(&reply).unwrap()).unwrap();
            assert_eq!(matches!(reply, Err(NoReply::ThisHost { .. })), is_ours);
            assert_eq!(matches!(reply, Ok(Reply::Failed(_))), !is_ours);
        }
    }

    #[test]
    fn a_shell_that_cannot_fork_on_another_host_is_no_limit_of_this_one() {
        let mut inbox = Inbox::default();
        inbox.take_errors(format!("sh: 1: Cannot fork\n{}", "more\n".repeat(999)).as_bytes());
        assert!(inbox.lack_of_this_host().is_some());
        inbox.take_output(format!("{KERNEL}another\n").as_bytes()).unwrap();
        assert!(inbox.lack_of_this_host().is_none());
    }
}

//! A stand-in for a Claude session: a live shell with a session file, whose children are its reads.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use super::*;

pub struct Session(Child);

impl Swarm {
    pub fn session(&self, who: &str, name: &str) -> Session {
        let mut shell = self.rig.command("sh", &self.folder(who));
        shell.env("CLAUDE_CODE_SESSION_ID", name).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = shell.stderr(Stdio::null()).spawn().unwrap();
        let record = json!({"pid": child.id(), "sessionId": name, "cwd": self.folder(who)});
        let file = self.rig.home.join(format!(".claude/sessions/{}.json", child.id()));
        write(&file, &record.to_string());
        Session(child)
    }
}

impl Session {
    /// Null if the command printed nothing.
    pub fn shell(&mut self, command: &str) -> Value {
        writeln!(self.0.stdin.as_mut().unwrap(), "{command}; echo end").unwrap();
        let lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let output: String = lines.take_while(|line| line != "end").collect();
        if output.is_empty() { Value::Null } else { serde_json::from_str(&output).unwrap() }
    }

    pub fn run(&mut self, line: &str) -> Value {
        self.shell(&format!("hiveform {line}"))
    }

    /// Reads and acknowledges, and returns the texts.
    pub fn drain(&mut self) -> Vec<String> {
        let taken = self.run("inbox read-primary");
        assert_eq!(self.shell(taken["ackCommand"].as_str().unwrap())["acked"], true);
        texts(&taken)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

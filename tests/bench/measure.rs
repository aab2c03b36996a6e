//! One row of the results table.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Prepares one run, untimed, and returns the command to time.
pub type Prepare<'a> = &'a dyn Fn() -> Command;

pub fn print_header() {
    println!(
        "| Work | hiveform | Peak memory | Peer | Its time | Ratio |\n|---|--:|--:|---|--:|--:|"
    );
}

pub fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap()).any(|folder| folder.join(program).is_file())
}

/// Prints the medians of `rounds` runs of each, after one that warms the caches.
pub fn compare(work: &str, rounds: usize, ours: Prepare, peer: Option<(&str, Prepare)>) {
    let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
    for _ in 0..=rounds {
        our_times.push(time(ours()));
        peer_times.extend(peer.map(|(_, prepare)| time(prepare())));
    }
    let our_time = median(&mut our_times[1..]);
    let versus = peer.map_or(" | | ".into(), |(name, _)| {
        let peer_time = median(&mut peer_times[1..]);
        let ratio = match peer_time / our_time {
            faster @ 1.0.. => format!("{faster:.1}x faster"),
            slower => format!("{:.2}x its time", slower.recip()),
        };
        format!("{name} | {} | {ratio}", shown(peer_time))
    });
    println!(
        "| {work} | {} | {} | {versus} |",
        shown(our_time),
        peak_memory(&ours()).unwrap_or_default()
    );
}

fn shown(milliseconds: f64) -> String {
    format!("{milliseconds:.*} ms", if milliseconds < 3.0 { 2 } else { 1 })
}

fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    let took = started.elapsed();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    took
}

/// In milliseconds.
fn median(times: &mut [Duration]) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// Of the largest process, git included, by GNU time.
fn peak_memory(command: &Command) -> Option<String> {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.current_dir(command.get_current_dir().unwrap_or(Path::new("."))).env_clear();
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let report = String::from_utf8(timed.output().ok()?.stderr).ok()?;
    let kibibytes: f64 = report.lines().last()?.parse().ok()?;
    Some(format!("{:.0} MB", kibibytes * 1024.0 / 1e6))
}

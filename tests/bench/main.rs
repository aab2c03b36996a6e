//! Times whole processes, alternating hiveform with whichever peers are installed.
//!
//! `cargo bench` runs every group; `cargo bench -- plan` runs those whose name holds that word.
//! `ROWS='the first|hook'` narrows a table of sizes to the rows that hold one of those.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

mod apply;
mod commands;
mod devswarm;
mod goals;
mod hook;
mod matrix;
mod measure;
mod mesh;
mod night;
mod plan;
mod queue;
mod retention;
#[path = "../e2e/rig/mod.rs"]
mod rig;
mod shapes;
mod status;
mod supervise;
mod swarm;
mod tasks;

const GROUPS: &[(&str, fn())] = &[
    ("plan-usual", plan::usual),
    ("plan-unchanged", plan::unchanged),
    ("plan-squash", plan::squash),
    ("plan-many-files", plan::many_files),
    ("plan-real", plan::real),
    ("plan-devswarm", devswarm::plan),
    ("apply", apply::create),
    ("queue-clean", queue::clean),
    ("queue-long", queue::long),
    ("queue-troubled", queue::troubled),
    ("mesh", mesh::verbs),
    ("guard", hook::guard),
    ("hooks", hook::turns),
    ("supervise", supervise::quiet),
    ("night-mixed", night::mixed),
    ("night-random", night::random),
    ("night-chain", night::long_chain),
    ("night-setup", night::slow_setup),
    ("night-idle", supervise::idle),
    ("status-usual", status::usual),
    ("status-sizes", status::sizes),
    ("status-one-file", status::one_file),
    ("status-conflicts", status::conflicts),
    ("tasks-finished", tasks::finished),
    ("retention-usual", retention::usual),
    ("retention-large", retention::large),
    ("matrix", commands::all),
    ("shape-manifest", shapes::manifest),
    ("shape-archived", shapes::archived),
    ("shape-unread", shapes::unread),
    ("shape-journal", shapes::journal),
];

fn main() {
    rig::hivecontrol::play_if_asked();
    status::walk_if_asked();
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in GROUPS {
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            let started = std::time::Instant::now();
            run();
            eprintln!("{name} took {:.0?}", started.elapsed());
        }
    }
    assert!(!matrix::HAS_FAILED.load(std::sync::atomic::Ordering::Relaxed), "a row failed");
}

//! Counts of what a run has tried and found.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

pub const VIOLATIONS: &str = "violations";
pub const LEFT_TO_A_PERSON: &str = "left to a person";
pub const STEPS: &str = "kills by step";

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<&'static str, BTreeMap<String, usize>>>);

impl Tally {
    pub fn count(&self, group: &'static str, name: &str) {
        *self.0.lock().unwrap().entry(group).or_default().entry(name.into()).or_default() += 1;
    }

    pub fn names(&self, group: &str) -> Vec<String> {
        self.0.lock().unwrap().get(group).into_iter().flat_map(|it| it.keys().cloned()).collect()
    }

    pub fn assert_no_violation(&self) {
        assert_eq!(self.names(VIOLATIONS), [""; 0]);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (group, counts) in &*self.0.lock().unwrap() {
            writeln!(f, "{group}: {} of {} kinds", counts.values().sum::<usize>(), counts.len())?;
            counts.iter().try_for_each(|(name, count)| writeln!(f, "{count:8}  {name}"))?;
        }
        Ok(())
    }
}

//! A unit as one line of a crontab. It runs through `hiveform run-unit`, which prevents overlapping
//! runs.

use super::spec::Unit;
use crate::facts::{Part, Texts};
use crate::manifest::Interval;
use crate::plan::code::Code;
use crate::plan::finding::Finding;

/// The longest command that Vixie cron and its descendants read.
const LONGEST_COMMAND: usize = 998;

pub(super) fn texts(unit: &Unit) -> Result<(Texts, String), Finding> {
    let (times, caveat) = times(unit)?;
    let variables = unit.environment.iter().map(|(name, value)| format!("{name}={}", word(value)));
    let runner = [&unit.hiveform, "-C", &unit.folder, "run-unit", "--", unit.name.as_str()];
    let words = runner.into_iter().chain(unit.command.iter().map(String::as_str)).map(word);
    let words = variables.chain(words).collect::<Vec<_>>().join(" ");
    let command = format!("{words} >>{} 2>&1 # {}", word(&unit.log), unit.mark);
    if command.len() > LONGEST_COMMAND {
        let message = format!("its line is over cron's limit of {LONGEST_COMMAND} bytes");
        return Err(unit.blocked(Code::Unwritable, message, "move its arguments into a script"));
    }
    Ok(([(Part::Crontab, format!("{times} {command}\n"))].into(), caveat))
}

/// The intervals that cron can keep evenly, since it counts from the start of the hour, day or
/// week.
fn even_intervals() -> impl Iterator<Item = (Interval, String)> {
    let divisors = |whole: i64| (2..whole).filter(move |part| whole % part == 0);
    let minutes = divisors(60).map(|count| (count, format!("*/{count} * * * *")));
    let hours = divisors(24).map(|count| (60 * count, format!("0 */{count} * * *")));
    let whole = [(1, "* * * * *"), (60, "0 * * * *"), (1440, "0 0 * * *"), (10_080, "0 0 * * 0")];
    let all = whole.map(|(count, times)| (count, times.into())).into_iter();
    all.chain(minutes).chain(hours).map(|(count, times)| (Interval::minutes(count), times))
}

fn times(unit: &Unit) -> Result<(String, String), Finding> {
    let every = unit.every.unwrap_or(Interval::minutes(1));
    let cannot = format!("cron cannot run something every {every}");
    match even_intervals().filter(|(even, _)| *even <= every).max() {
        Some((even, times)) if even == every => Ok((times, String::new())),
        Some((even, times)) if unit.is_sweep => {
            Ok((times, format!("; {cannot}, so it runs every {even}")))
        }
        below => {
            let above = even_intervals().filter(|(even, _)| *even > every).min();
            let nearest = below.into_iter().chain(above).map(|(even, _)| format!("\"{even}\""));
            let hint = format!("set `every` to {}", nearest.collect::<Vec<_>>().join(" or "));
            let message = format!(
                "{cannot}: it takes minutes that divide an hour, hours that divide a day, or a week"
            );
            Err(unit.blocked(Code::Interval, message, &hint))
        }
    }
}

/// Quoted for the shell, and then for cron, which ends a command at a bare `%`. Crons differ on
/// `\\`, so the quotes close and open again after each backslash.
pub(super) fn word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c)) {
        return text.into();
    }
    let escape = |c| match c {
        '\'' => r"'\''".into(),
        '\\' => r"\''".into(),
        '%' => r"\%".into(),
        other => String::from(other),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::word;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn words_come_through_cron_and_the_shell(words in vec(r#"[a%'"\\$ #;é]{0,6}"#, 0..4)) {
            let line = words.iter().map(|it| word(it)).collect::<Vec<_>>().join(" ");
            prop_assert!(!line.replace(r"\%", "").contains('%') && !line.contains(r"\\"));
            prop_assert_eq!(shlex::split(&line.replace(r"\%", "%")), Some(words));
        }
    }
}

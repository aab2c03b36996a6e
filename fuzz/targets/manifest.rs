//! A manifest gives errors with a place, or a policy that reads back as it was recorded.
#![no_main]

use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Desired::parse(text, &|_| Ok(String::new()), &|names| names) {
        Ok(desired) => {
            let stored = serde_json::to_string(&desired.policy).unwrap();
            assert_eq!(serde_json::from_str::<Policy>(&stored).unwrap(), desired.policy);
        }
        Err(errors) => {
            assert!(!errors.is_empty());
            assert!(errors.iter().all(|it| text.get(it.span.clone()).is_some()), "{errors:?}");
        }
    }
});

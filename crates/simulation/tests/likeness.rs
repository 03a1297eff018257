#![cfg(test)]

use podgroup_simulation::{SCHEDULERS, likeness};

#[test]
fn each_model_does_what_its_real_scheduler_does() {
    for scheduler in &SCHEDULERS {
        let mut checked = 0;
        for case in likeness::cases() {
            if let Some(expected) = case.expected_on(scheduler.name) {
                let running = case.run_on_model(scheduler);
                assert_eq!(running, expected, "{} on {}", case.name, scheduler.name);
                checked += 1;
            }
        }
        assert!(checked > 0, "no case names {}", scheduler.name);
    }
}

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::RateLimit;

const SECOND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(120);

/// The milliseconds from now at which requests of these sizes are let through, one after another.
async fn times(limit: &RateLimit, sizes: &[u64]) -> Vec<u128> {
    let (start, mut times) = (Instant::now(), Vec::new());
    for size in sizes {
        limit.admit(*size).await;
        times.push(start.elapsed().as_millis());
    }
    times
}

#[tokio::test(start_paused = true)]
async fn no_period_has_more_than_its_count() {
    let requests = RateLimit::new().with_requests(2, SECOND);
    assert_eq!(times(&requests, &[1; 5]).await, [0, 0, 1000, 1000, 2000]);
    let tokens = RateLimit::new().with_tokens(100, SECOND);
    assert_eq!(times(&tokens, &[60, 40, 1, u64::MAX, 1]).await, [0, 0, 1000, 2000, 3000]);
}

#[tokio::test(start_paused = true)]
async fn a_responses_count_replaces_the_estimate() {
    let limit = RateLimit::new().with_tokens(100, SECOND);
    limit.admit(90).await.served(Some(10));
    limit.admit(1).await.served(Some(80));
    assert_eq!(times(&limit, &[10, 1]).await, [0, 1000]);

    let image = limit.admit(5000).await;
    let respond = async {
        sleep(SECOND / 10).await;
        image.served(Some(10));
    };
    assert_eq!(tokio::join!(times(&limit, &[1]), respond).0, [100]);
}

#[tokio::test(start_paused = true)]
async fn a_place_is_free_again_when_its_request_ends_or_gives_up_waiting() {
    let limit = RateLimit::new().with_concurrency(1);
    let open = limit.admit(1).await;
    assert!(timeout(SECOND, limit.admit(1)).await.is_err());
    drop(open);
    assert_eq!(times(&limit, &[1, 1]).await, [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn one_wave_of_refusals_slows_all_once_and_the_pace_comes_back() {
    let limit = RateLimit::new();
    for pass in [limit.admit(1).await, limit.admit(1).await, limit.admit(1).await] {
        pass.refused(SECOND, PATIENCE);
    }
    assert_eq!(times(&limit, &[1; 3]).await, [1000, 1002, 1004]);
    limit.admit(1).await.refused(SECOND, PATIENCE);
    assert_eq!(times(&limit, &[1; 2]).await, [1000, 1004]);
    sleep(30 * SECOND).await;
    assert_eq!(times(&limit, &[1; 3]).await, [0; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_line_stops_waiting_for_a_server_that_refuses_everything() {
    let (limit, start) = (RateLimit::new(), Instant::now());
    for _ in 0..1000 {
        limit.admit(1).await.refused(SECOND, PATIENCE);
    }
    assert!((PATIENCE..PATIENCE + 15 * SECOND).contains(&start.elapsed()));
}

#[test]
fn a_limit_that_lets_nothing_through_is_refused() {
    let new = RateLimit::new;
    for limit in [
        new().with_concurrency(0),
        new().with_requests(0, SECOND),
        new().with_tokens(1, Duration::MAX),
    ] {
        assert!(limit.check().is_err());
    }
    assert_eq!(new().with_concurrency(usize::MAX).check(), Ok(()));
}

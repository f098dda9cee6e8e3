//! The made-up rows of each topic.

use super::granule::{Granule, ISPS};

/// Takes a row: its dimensions and its counts.
type Emit<'a> = &'a mut dyn FnMut(&[&str], &[i64]) -> rusqlite::Result<()>;

pub(super) struct Topic {
    pub name: &'static str,
    /// Each with its SQL type. The daily table leaves out the last.
    pub dimensions: &'static [(&'static str, &'static str)],
    pub counts: &'static [&'static str],
    pub rows: fn(&mut Granule, Emit<'_>) -> rusqlite::Result<()>,
}

pub(super) const TOPICS: [Topic; 2] = [
    Topic {
        name: "cdn",
        dimensions: &[("isp", "TEXT"), ("domain", "TEXT"), ("province", "TEXT"), ("status", "INTEGER")],
        counts: &["requests", "errors", "bytes", "download_ms"],
        rows: cdn,
    },
    Topic {
        name: "video",
        dimensions: &[("isp", "TEXT"), ("network", "TEXT"), ("device", "TEXT")],
        counts: &["plays", "quick_starts", "stalled_plays", "watched_seconds"],
        rows: video,
    },
];

fn cdn(granule: &mut Granule, emit: Emit<'_>) -> rusqlite::Result<()> {
    /// Requests a second at the peak, bytes in an answer, and Kb/s.
    const DOMAINS: [(&str, f64, f64, f64); 4] = [
        ("img.weibo.example", 900.0, 60e3, 2_100.0),
        ("video.weibo.example", 160.0, 1.2e6, 3_100.0),
        ("static.shop.example", 520.0, 35e3, 1_700.0),
        ("dl.games.example", 14.0, 9e6, 5_200.0),
    ];
    /// The share of the traffic, how good the network is, and how hard an outage hits.
    const PROVINCES: [(&str, f64, f64, f64); 4] =
        [("廣東", 0.38, 1.0, 1.0), ("北京", 0.24, 1.1, 0.05), ("上海", 0.22, 1.15, 0.3), ("四川", 0.16, 0.8, 0.1)];
    for (isp, isp_share, isp_quality) in ISPS {
        let seconds = granule.seconds * isp_share * granule.drift(isp_share) * granule.noise(0.04);
        let quality = isp_quality * granule.drift(isp_quality) * (1.15 - 0.3 * granule.busy) * granule.noise(0.03);
        for (domain, rate, size, speed) in DOMAINS {
            for (province, share, reach, exposure) in PROVINCES {
                let trouble = granule.trouble(isp) * exposure;
                let asked = seconds * rate * share * (1.0 - 0.5 * trouble) * granule.noise(0.1);
                let speed = speed * quality * reach * (1.0 - 0.75 * trouble) * granule.noise(0.1);
                let failing = 0.002 * granule.bursts() + 0.2 * trouble * granule.noise(0.4);
                let missing = 0.01 * granule.noise(0.5);
                for (status, share, size) in
                    [("200", 1.0 - failing - missing, size), ("404", missing, 600.0), ("502", failing, 300.0)]
                {
                    let requests = granule.count(asked * share);
                    let (errors, bytes) = (if status == "502" { requests } else { 0 }, requests as f64 * size);
                    let download_ms = (8.0 * bytes / speed).ceil();
                    if requests > 0 {
                        emit(&[isp, domain, province, status], &[requests, errors, bytes as i64, download_ms as i64])?;
                    }
                }
            }
        }
    }
    Ok(())
}

fn video(granule: &mut Granule, emit: Emit<'_>) -> rusqlite::Result<()> {
    /// Plays a second at the peak, the share that start slowly, and the share that stall.
    const PLAYERS: [(&str, &str, f64, f64, f64); 7] = [
        ("wifi", "android", 70.0, 0.10, 0.022),
        ("wifi", "ios", 42.0, 0.07, 0.016),
        ("wifi", "web", 25.0, 0.15, 0.026),
        ("5g", "android", 34.0, 0.12, 0.028),
        ("5g", "ios", 21.0, 0.09, 0.021),
        ("4g", "android", 30.0, 0.24, 0.058),
        ("4g", "ios", 11.0, 0.19, 0.047),
    ];
    for (isp, isp_share, isp_quality) in ISPS {
        let trouble = granule.trouble(isp);
        let seconds = granule.seconds * isp_share * granule.drift(isp_share) * (1.0 - 0.2 * trouble);
        let strain = (0.75 + 0.5 * granule.busy + 1.6 * trouble) / isp_quality / granule.drift(isp_quality);
        for (network, device, rate, slow, stalling) in PLAYERS {
            let asked = seconds * rate * granule.noise(0.08);
            let plays = granule.count(asked);
            let mut some = |share: f64| (plays as f64 * share * granule.noise(0.12)).round() as i64;
            let counts = [plays, plays - some(slow * strain), some(stalling * strain), some(95.0)];
            if plays > 0 {
                emit(&[isp, network, device], &counts)?;
            }
        }
    }
    Ok(())
}

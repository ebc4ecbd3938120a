//! A first study of a user's own feeder.

mod orders;

use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use self::orders::Orders;
use crate::examples::write_new_files;
use crate::paths::real;
use crate::{InputError, Scenario};

const STUDY: &str = include_str!("starter/study.toml");

const DISPATCH: &str = r#"
# Each row of orders.csv is sent at its time, and takes effect when it arrives.
[[agents.dispatch]]
name = "operator"
node = "control"
orders = "orders.csv"
transport = "udp"               # a lost order stays lost; "tcp" sends it again
"#;

/// The files that run the study over other networks: name, technology and description.
const VARIANTS: [(&str, &str, &str); 2] =
    [("lte.toml", "lte", "LTE cells"), ("wifi.toml", "wifi", "a Wi-Fi mesh")];

/// How many of the loads that get orders are recorded.
const RECORDED: usize = 5;

/// A working, commented study of a feeder.
#[derive(Debug)]
pub struct Starter {
    feeder: PathBuf,
    orders: Orders,
    /// Whether radios can be placed by the feeder's own lengths.
    has_lengths: bool,
}

impl Starter {
    /// Reads and solves the feeder, and finds orders that it can carry.
    pub fn for_feeder(feeder: &Path) -> Result<Starter, InputError> {
        let name =
            feeder.to_str().ok_or_else(|| InputError::plain("the feeder's path is not UTF-8"))?;
        let mut scenario = Scenario::parse("duration = '120s'", "")?.sharing_feeders();
        scenario.set("grid.feeder", name)?;
        let mut study = scenario.build()?;
        let grid = study.assembly.grid().map_err(InputError::plain)?;
        let has_lengths = grid.inventory().devices.iter().any(|device| device.length_m.is_some())
            && can_place_radios(&scenario);
        let orders = Orders::for_grid(&scenario, grid)?;
        let feeder = real(feeder).map_err(InputError::plain)?;
        Ok(Starter { feeder, orders, has_lengths })
    }

    /// Writes the study into a folder, unless that would replace a file. It names the feeder where
    /// that is, since a feeder may have many files.
    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut files = vec![("study.toml", self.study(&real(folder)?))];
        files.extend(VARIANTS.map(|(name, technology, about)| {
            let text = format!(
                "# The study over {about}. Every key that is not here comes from study.toml.\n\
                 extends = \"study.toml\"\n\n\
                 [[network.layout]]\nname = \"members\"\ntechnology = \"{technology}\"\n"
            );
            (name, text)
        }));
        if !self.orders.loads.is_empty() {
            files.push(("orders.csv", self.orders.to_csv()));
        }
        write_new_files(folder, &files)
    }

    fn study(&self, folder: &Path) -> String {
        let mut placing = String::new();
        if self.orders.loads.is_empty() {
            placing += "buses = \"*\"                     # the feeder has no load to control\n";
        }
        if !self.has_lengths {
            placing += "# This guess sets radio distances, for the lines whose length has no unit.\n\
                        spacing = \"100m\"\n";
        }
        let recorded = || self.orders.loads.iter().take(RECORDED);
        let buses: Vec<_> =
            recorded().filter(|load| load.has_base_voltage).map(|load| &*load.bus).collect();
        let values: Vec<_> = recorded().map(|load| format!("kw:{}", load.name)).collect();
        let feeder = toml::Value::from(self.feeder_from(folder));
        STUDY
            .replace("@placing@", &placing)
            .replace("@dispatch@", if self.orders.loads.is_empty() { "" } else { DISPATCH })
            .replace("@voltages@", &toml::Value::from(buses).to_string())
            .replace("@values@", &toml::Value::from(values).to_string())
            .replace("@feeder@", &feeder.to_string())
    }

    /// A relative path if the feeder is in or beside the folder, so that they can move together.
    fn feeder_from(&self, folder: &Path) -> String {
        let mut near = folder.ancestors().zip(["", "../"]);
        let relative = near
            .find_map(|(base, up)| Some(Path::new(up).join(self.feeder.strip_prefix(base).ok()?)));
        relative.as_ref().unwrap_or(&self.feeder).to_string_lossy().replace(MAIN_SEPARATOR, "/")
    }
}

/// Whether a layout can tell the feeder's size with no `spacing`.
fn can_place_radios(scenario: &Scenario) -> bool {
    let mut scenario = scenario.clone();
    let layout = toml::toml! {
        technology = "lte"
        buses = "*"
    };
    scenario.set("network.layout", vec![layout]).is_ok() && scenario.build().is_ok()
}

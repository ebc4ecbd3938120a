import inet.common.scenario.ScenarioManager;
import inet.networklayer.configurator.ipv4.Ipv4NetworkConfigurator;
import inet.node.ethernet.Eth100M;
import inet.node.ethernet.EthernetSwitch;
import inet.node.inet.Router;
import inet.node.inet.StandardHost;
import ned.DatarateChannel;

channel Slow extends DatarateChannel { datarate = 3Mbps; delay = 5ms; }
channel Fast extends Eth100M { length = 100m; }

// a - router - switch - b. The switch floods to the bystander until it has heard from b.
network Chain
{
    submodules:
        configurator: Ipv4NetworkConfigurator;
        script: ScenarioManager;
        a: StandardHost;
        router: Router;
        switch: EthernetSwitch;
        b: StandardHost;
        bystander: StandardHost;
    connections:
        a.pppg++ <--> access: Slow <--> router.pppg++;
        router.ethg++ <--> Fast <--> switch.ethg++;
        switch.ethg++ <--> Fast <--> b.ethg++;
        switch.ethg++ <--> Fast <--> bystander.ethg++;
}

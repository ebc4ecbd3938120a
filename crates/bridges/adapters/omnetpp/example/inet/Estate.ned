import inet.networklayer.configurator.ipv4.Ipv4NetworkConfigurator;
import inet.node.ethernet.Eth100M;
import inet.node.ethernet.Eth1G;
import inet.node.ethernet.EthernetSwitch;
import inet.node.inet.Router;
import inet.node.inet.StandardHost;
import ned.DatarateChannel;

network Estate
{
    types:
        channel Near extends Eth100M { length = 100m; }
        channel Far extends DatarateChannel { datarate = 2Mbps; delay = 28ms; }
        channel Trunk extends Eth1G { length = 2000m; }
    submodules:
        configurator: Ipv4NetworkConfigurator;
        client[50]: StandardHost;
        station[2]: Router;
        router: Router;
        switch: EthernetSwitch;
    connections:
        station[0].ethg++ <--> Trunk <--> router.ethg++;
        station[1].ethg++ <--> Trunk <--> router.ethg++;
        switch.ethg++ <--> Near <--> router.ethg++;
        for i = 0..49 {
            client[i].ethg++ <--> Near <--> switch.ethg++ if i >= 1 && i <= 3;
            client[i].pppg++ <--> Far <--> station[i < 26 ? 0 : 1].pppg++ if i < 1 || i > 3;
        }
}

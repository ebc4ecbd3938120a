import gridloom.PlainNode;
import ned.DatarateChannel;

network Estate
{
    types:
        channel Near extends DatarateChannel { datarate = 10Mbps; delay = 100us; }
        channel Far extends DatarateChannel { datarate = 2Mbps; delay = 28ms; }
        channel Trunk extends DatarateChannel { datarate = 1Gbps; delay = 10us; }
    submodules:
        client[50]: PlainNode;
        station[2]: PlainNode;
        router: PlainNode;
    connections:
        station[0].port++ <--> Trunk <--> router.port++;
        station[1].port++ <--> Trunk <--> router.port++;
        for i = 0..49 {
            client[i].port++ <--> Near <--> router.port++ if i >= 1 && i <= 3;
            client[i].port++ <--> Far <--> station[i < 26 ? 0 : 1].port++ if i < 1 || i > 3;
        }
}

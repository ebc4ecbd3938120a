import gridloom.PlainApp;
import gridloom.PlainNode;
import ned.DatarateChannel;

channel Slow extends DatarateChannel { datarate = 3Mbps; delay = 5ms; }
channel Fast extends DatarateChannel { datarate = 100Mbps; delay = 500ns; }

// a - router - switch - b, and perhaps a longer way from the router to the switch.
network Chain
{
    parameters:
        bool hasDetour = default(false);
    submodules:
        a: PlainNode;
        router: PlainNode;
        switch: PlainNode;
        b: PlainNode;
        detour: PlainNode if hasDetour;
    connections:
        a.port++ <--> access: Slow <--> router.port++;
        router.port++ <--> Fast <--> switch.port++;
        switch.port++ <--> Fast <--> b.port++;
        router.port++ <--> Slow <--> detour.port++ if hasDetour;
        detour.port++ <--> Slow <--> switch.port++ if hasDetour;
}

// Applications with no node round them.
network Bare
{
    submodules:
        a: PlainApp;
        b: PlainApp;
    connections:
        a.out --> Slow --> b.in;
        b.out --> Slow --> a.in;
}

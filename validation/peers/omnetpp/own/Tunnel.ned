import gridloom.PlainApp;
import ned.DatarateChannel;

// Wraps what comes in bare, and unwraps what comes in wrapped. Deletes large packets.
simple Tunnel
{
    parameters:
        double stopAt @unit(s) = default(-1s);
    gates:
        input in;
        output out;
}

network Tunnelled
{
    submodules:
        a: PlainApp;
        entry: Tunnel;
        exit: Tunnel;
        b: PlainApp;
    connections:
        a.out --> entry.in;
        entry.out --> DatarateChannel { datarate = 3Mbps; delay = 5ms; } --> exit.in;
        exit.out --> b.in;
}

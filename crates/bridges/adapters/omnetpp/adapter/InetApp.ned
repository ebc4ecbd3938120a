package gridloom;

import inet.applications.contract.IApp;

// Sends and receives for gridloom's agents on an INET host, over its UDP and TCP.
simple InetApp like IApp
{
    parameters:
        int port = default(7400);  // where it listens, on both protocols
        // Where the others reach it, such as "client[3]%eth1"; else the host's first address.
        string address = default("");
        @lifecycleSupport;
        @display("i=block/app");
    gates:
        input socketIn;
        output socketOut;
}

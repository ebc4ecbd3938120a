package gridloom;

@namespace(gridloom);

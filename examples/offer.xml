<?xml version="1.0" encoding="UTF-8"?>
<!-- One core for five minutes, at a price of at most 2.50. Try it with: berth run examples/offer.xml -->
<wsag:AgreementOffer xmlns:wsag="http://schemas.ggf.org/graap/2007/03/ws-agreement"
    xmlns:jsdl="http://schemas.ggf.org/jsdl/2005/11/jsdl"
    xmlns:posix="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"
    xmlns:time="http://schemas.wsag4j.org/2009/07/wsag4j-scheduling-extensions">
  <wsag:Name>greeting</wsag:Name>
  <wsag:Context>
    <wsag:ServiceProvider>AgreementResponder</wsag:ServiceProvider>
  </wsag:Context>
  <wsag:Terms>
    <wsag:All>
      <wsag:ServiceDescriptionTerm wsag:Name="job" wsag:ServiceName="compute">
        <jsdl:JobDefinition>
          <jsdl:JobDescription>
            <!-- Without an Application, the offer is for a slot. -->
            <jsdl:Application>
              <posix:POSIXApplication>
                <posix:Executable>echo</posix:Executable>
                <posix:Argument>on time &amp; within budget</posix:Argument>
              </posix:POSIXApplication>
            </jsdl:Application>
            <jsdl:Resources>
              <jsdl:TotalCPUCount><jsdl:Exact>1</jsdl:Exact></jsdl:TotalCPUCount>
            </jsdl:Resources>
          </jsdl:JobDescription>
        </jsdl:JobDefinition>
      </wsag:ServiceDescriptionTerm>
      <wsag:ServiceDescriptionTerm wsag:Name="time" wsag:ServiceName="compute">
        <time:TimeConstraint>
          <!-- A set time, here or in a flag, makes it an agreement:
          <time:StartTime>2027-01-31T10:00:00Z</time:StartTime>
          <time:EndTime>2027-01-31T12:00:00Z</time:EndTime>
          -->
          <time:Duration>5</time:Duration>
        </time:TimeConstraint>
      </wsag:ServiceDescriptionTerm>
      <wsag:GuaranteeTerm wsag:Name="budget" wsag:Obligated="ServiceProvider">
        <wsag:ServiceLevelObjective>
          <wsag:KPITarget>
            <wsag:KPIName>Price</wsag:KPIName>
            <wsag:CustomServiceLevel>2.50</wsag:CustomServiceLevel>
          </wsag:KPITarget>
        </wsag:ServiceLevelObjective>
        <wsag:BusinessValueList/>
      </wsag:GuaranteeTerm>
    </wsag:All>
  </wsag:Terms>
</wsag:AgreementOffer>

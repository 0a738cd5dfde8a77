<AgreementOffer xmlns="http://schemas.ggf.org/graap/2007/03/ws-agreement">
  <Name>café</Name>
  <Terms>
    <All>
      <ServiceDescriptionTerm Name="job">
        <JobDefinition>
          <JobDescription>
            <Resources><TotalCPUCount><Exact>4</Exact></TotalCPUCount></Resources>
          </JobDescription>
        </JobDefinition>
      </ServiceDescriptionTerm>
      <ServiceDescriptionTerm Name="time">
        <TimeConstraint><StartTime>2030-01-07T06:00:00Z</StartTime><Duration>90</Duration></TimeConstraint>
      </ServiceDescriptionTerm>
    </All>
  </Terms>
</AgreementOffer>
